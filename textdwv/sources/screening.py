"""Mail of an account that its folder alone would mislabel."""

from collections.abc import Iterator
from functools import cached_property

from textdwv.errors import InputError
from textdwv.labels import SENT, SPAM
from textdwv.sources import contents
from textdwv.sources.batch import Found, header_of, loaded, size_of
from textdwv.sources.folder import MAIL_KINDS, Folder, Kind, kind_of
from textdwv.sources.labelling import UNREAD, Labeller, Rule, Skip
from textdwv.sources.mail.filed import Filed
from textdwv.sources.mail.folders import Role
from textdwv.sources.mail.gmail import AllMail
from textdwv.sources.mail.state import is_placeholder
from textdwv.sources.mail.thunderbird import is_imap_store
from textdwv.sources.plan import Step
from textdwv.sources.stream import Stream
from textdwv.sources.tree import files_of, states_of

PLACEHOLDER_BYTES = 1 << 16  # One is a header and two lines.

_FILED = Skip("filed by sort and not confirmed ('textdwv learn' confirms)")


class Screen:
    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller

    @cached_property
    def _filed(self) -> Filed:
        return Filed()

    def rule(self, step: Step, rule: Rule) -> Rule:
        """Return a folder's rule, made to leave such mail out."""
        folder = step.folder
        is_takeout = rule == self._labeller.takeout  # Its messages name their own folders.
        if self._labeller.role(folder.name, folder.flags) is Role.ALL_MAIL and not is_takeout:
            rule = self._only_here(step, rule)
        is_stale = not step.states and not folder.read and is_imap_store(folder.path)

        def screened(found: Found) -> str | Skip:
            label = rule(found)
            if isinstance(label, Skip) or label == SENT or isinstance(found.content, str):
                return label
            if is_stale and label != SPAM:
                raise InputError(
                    f"{folder.path} is Thunderbird's copy of an IMAP folder, which keeps junked "
                    "mail, and no .msf index says which. Give the account: imaps://user@host"
                )
            if found.state.junk and label != SPAM:
                return Skip("marked as junk")
            if folder.is_maildir and size_of(found.content) < PLACEHOLDER_BYTES:
                found = loaded(found)
                if isinstance(found.content, bytes) and is_placeholder(found.content):
                    return Skip("mbsync placeholders")
            if self._filed and self._filed.holds(header_of(found), folder.name, label):
                return _FILED
            return label

        return screened

    def _only_here(self, step: Step, rule: Rule) -> Rule:
        roles = ((self._labeller.role(f.name, f.flags), f) for f in step.account)
        others = [pair for pair in roles if pair[0] not in (Role.ALL_MAIL, Role.VIRTUAL)]
        all_mail = AllMail(
            ((role, header) for role, folder in others for header in _headers(folder)),
            lambda: _headers(step.folder),
        )
        is_apple = any(file.kind is Kind.EMLX for file in step.folder.files)
        has_inbox = is_apple or (all_mail.holds_inbox and not step.folder.read)
        skips_unread = has_inbox and not (step.label or self._labeller.options.include_unread)

        def only_here(found: Found) -> str | Skip:
            if isinstance(label := rule(found), Skip):
                return label
            role = all_mail.role(header_of(found))
            if role is Role.VIRTUAL or found.state.draft:
                return Skip((role if role is Role.VIRTUAL else Role.DRAFTS).value)
            if role is Role.SENT:
                return self._labeller.sent
            return UNREAD if skips_unread and found.state.unread else label

        return only_here


def _headers(folder: Folder) -> Iterator[bytes]:
    """Yield the header of each message that is not deleted, and download no more."""
    states = states_of(folder)
    for found in _messages(folder):
        header = header_of(found)
        if not (states(header) if states else found.state).deleted:
            yield header


def _messages(folder: Folder) -> Iterator[Found]:
    if folder.read:
        yield from folder.read(lambda _: False, True)
    for file in files_of(folder):
        if file.kind is Kind.MESSAGE:
            yield contents.message_file(file.path, file.state)
        elif file.kind in (None, *MAIL_KINDS):
            with Stream(file.path) as stream:
                kind = file.kind or kind_of(file.path, stream.head)
                yield from contents.documents(file.path, stream, kind)
