"""SpamAssassin's spamd protocol: its requests, its replies and its commands."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from textdwv.delivery.service import Service
from textdwv.delivery.stamp import REQUIRED, Stamp, header_value
from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import HAM, SPAM
from textdwv.model.scoring.verdicts import Result
from textdwv.sources.mail.folders import Role, role_of
from textdwv.sources.raw import MAX_MESSAGE_BYTES
from textdwv.text.parse import parse

MAX_HEAD_BYTES = 8192  # A request's own headers, not the message's.
LABELS_REPORTED = 5
PONG = b"SPAMD/1.5 0 PONG\r\n"

_FIRST_LINE = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING) SPAMC/(\d\.\d)\r?\n"
)
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_SPAMC_BODY = re.compile(rb"\r\n\r\n|\n\n")  # After HEADERS, spamc appends its own copy from here.
# spamc can send no field of ours, so a mail server puts this one before the message.
_MOVED_TO = re.compile(rb"X-Textdwv-Moved-To: ([^\r\n]{0,1000})\r?\n")
_TOO_LARGE = f"The message is larger than {MAX_MESSAGE_BYTES >> 20} MB"


class Status(IntEnum):
    """The codes of sysexits.h."""

    EX_DATAERR = 65
    EX_SOFTWARE = 70
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class Refusal(Exception):
    """A request gets an error. The reason is fixed text, never the client's."""

    def __init__(self, status: Status, reason: str) -> None:
        self.reply = f"SPAMD/1.1 {status.value} {status.name} {reason}\r\n".encode()


class Head(NamedTuple):
    command: str
    version: str
    fields: dict[str, str]  # In lower case.
    size: int
    length: int | None  # Of the body. Without it, the body ends with the stream.


class Request(NamedTuple):
    head: Head
    body: bytes

    @property
    def user(self) -> str:
        return self.head.fields.get("user", "")

    def message(self, limit: int = MAX_MESSAGE_BYTES) -> bytes:
        """Return the message, without ever inflating more than ``limit`` bytes of it."""
        message, whole = self.body, True
        if "compress" in self.head.fields:
            inflater = zlib.decompressobj()
            try:
                message = inflater.decompress(message, limit + 1)
                whole = inflater.eof
            except zlib.error:
                message, whole = b"", False
        if len(message) > limit:
            raise Refusal(Status.EX_DATAERR, _TOO_LARGE)
        if not whole:
            raise Refusal(Status.EX_DATAERR, "The zlib data is damaged")
        return message


def read_head(data: bytes | bytearray) -> Head | None:
    """Parse the start of a request, or return None if more of it must arrive first."""
    first = _FIRST_LINE.match(data)
    if not first:
        if b"\n" in data or len(data) > MAX_HEAD_BYTES:
            raise Refusal(Status.EX_PROTOCOL, "Unknown command")
        return None
    command, version = first[1].decode(), first[2].decode()
    if command == "PING":
        return Head(command, version, {}, first.end(), 0)
    end = _END_OF_HEAD.search(data, 0, MAX_HEAD_BYTES)
    if not end:
        if len(data) > MAX_HEAD_BYTES:
            raise Refusal(Status.EX_PROTOCOL, "The request's headers are too long")
        return None
    lines = data[first.end() : end.start()].lower().decode(errors="surrogateescape").split("\n")
    fields = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    length = fields.get("content-length")
    if length is not None and not re.fullmatch("[0-9]{1,20}", length):
        raise Refusal(Status.EX_PROTOCOL, "Content-length is no number")
    if fields.get("compress", "zlib") != "zlib":
        raise Refusal(Status.EX_PROTOCOL, "Only zlib compression is known")
    return Head(command, version, fields, end.end(), None if length is None else int(length))


def read_request(head: Head | None, data: bytearray, ended: bool) -> Request | None:
    """Return the request if all of it is there. ``ended`` says that no more will come."""
    if head:
        arrived = len(data) - head.size
        length = arrived if head.length is None else head.length
        if length > MAX_MESSAGE_BYTES:
            raise Refusal(Status.EX_DATAERR, _TOO_LARGE)
        if arrived >= length and (ended or head.length is not None):
            return Request(head, bytes(memoryview(data)[head.size : head.size + length]))
    if ended:
        raise Refusal(Status.EX_PROTOCOL, "The request ended early")
    return None


def verdict_reply(head: Head, message: bytes, result: Result, stamp: Stamp) -> bytes:
    fields = [f"Spam: {stamp.is_spam} ; {stamp.points} / {REQUIRED}"]
    body = b""
    if head.command == "PROCESS":
        body = stamp.onto(message)
    elif head.command == "HEADERS":
        end = _SPAMC_BODY.search(message)
        body = stamp.onto(message[: end.end()] if end else message)
    elif head.command == "SYMBOLS":
        body = stamp.symbols.encode()
    elif head.command == "REPORT" or (head.command == "REPORT_IFSPAM" and stamp.is_spam):
        body = _report(result, stamp).encode()
    # Exim speaks 1.2, and fails on any header but the verdict.
    if head.command != "CHECK" and head.version >= "1.3":
        fields.append(f"Content-length: {len(body)}")
    return success(fields) + body


def success(fields: list[str]) -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *fields, "", ""]).encode()


def _report(result: Result, stamp: Stamp) -> str:
    """Reports travel on in bounces and headers, so they hold nothing from stored examples."""
    likeliest = sorted(result.scores.items(), key=lambda pair: -pair[1])[:LABELS_REPORTED]
    lines = [
        f"textdwv's verdict is {header_value(stamp.verdict)}: "
        f"{stamp.points} points, where spam needs {REQUIRED}.",
        *(f"{score:7.2%} {header_value(label)}" for label, score in likeliest),
    ]
    if result.reasons:
        lines.append(f"Reasons: {', '.join(result.reasons)}.")
    return "\n".join([*lines, ""])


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
