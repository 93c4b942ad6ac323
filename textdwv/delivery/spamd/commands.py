"""Carry out spamd's commands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from textdwv.delivery.service import Service
from textdwv.delivery.spamd.protocol import Refusal, Request, Status, success, verdict_reply
from textdwv.delivery.stamp import Stamp
from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import HAM, SPAM
from textdwv.sources.mail.folders import Role, role_of
from textdwv.text.parse import parse

# spamc can send no field of ours, so a mail server puts this one before the message.
_MOVED_TO = re.compile(rb"X-Textdwv-Moved-To: ([^\r\n]{0,1000})\r?\n")


@dataclass(frozen=True)
class Commands:
    service: Service
    allow_tell: bool

    def classify(self, requests: Sequence[Request]) -> list[bytes]:
        messages = [request.message() for request in requests]
        results = self.service.classify(messages, [request.user for request in requests])
        return [
            verdict_reply(request.head, message, result, Stamp.of(result, self.service.threshold))
            for request, message, result in zip(requests, messages, results, strict=True)
        ]

    def tell(self, request: Request) -> bytes:
        """Learn or forget. The reply follows only once the change is on disk."""
        if not self.allow_tell:
            raise Refusal(Status.EX_NOPERM, "Learning needs 'textdwv serve --allow-tell'")
        fields = request.head.fields
        learn, forget = ("local" in fields.get(name, "") for name in ("set", "remove"))
        label = fields.get("message-class", "")
        if (learn and forget) or (learn and label not in (SPAM, HAM)):
            raise Refusal(Status.EX_PROTOCOL, "Give Set with a class of spam or ham, or Remove")
        message = request.message()
        if moved := _MOVED_TO.match(message):
            message = message[moved.end() :]
            if label == HAM and _is_unwanted(moved[1].decode(errors="replace")):
                return success([])
        if learn and self.service.learn([parse(message)], [label], request.user):
            return success(["DidSet: local"])
        if forget and self.service.forget([parse(message)], request.user):
            return success(["DidRemove: local"])
        return success([])

    def refuse(self, error: Exception) -> bytes:
        if isinstance(error, Refusal):
            return error.reply
        self.service.say(described(error))
        status = Status.EX_TEMPFAIL if isinstance(error, TextdwvError) else Status.EX_SOFTWARE
        if isinstance(error, InputError):
            status = Status.EX_DATAERR
        return Refusal(status, "See the server's log").reply


def _is_unwanted(folder: str) -> bool:
    """Whether a folder, with either of IMAP's separators, is for trash or junk.

    >>> [_is_unwanted(name) for name in ("INBOX.Papierkorb", "Trash.2023", "Spam/Old", "Work")]
    [True, True, True, False]
    """
    return role_of(folder.replace(".", "/")) in (Role.TRASH, Role.JUNK, Role.DOUBTFUL)
