"""How a document of a labelled source gets its label, or is left out."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any, NamedTuple

from textdwv.errors import InputError
from textdwv.fields import Named
from textdwv.labels import SENT, SPAM, UNSURE, Spellings, is_tags, key, of_mail, of_tags, tags_of
from textdwv.sources.folder import Folder, Kind
from textdwv.sources.mail import folders
from textdwv.sources.mail.folders import Role, is_named, role_of
from textdwv.sources.mail.state import is_placeholder
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Found, header_of, loaded, size_of


class Skip(NamedTuple):
    reason: str


LabelOf = Callable[[Found], str | Skip]

UNLABELLED = Skip("without a label")
ASK_FOR_JUNK = (
    "Name it with --junk-folder, add spam=PATH, or make each folder a label with --folder-labels."
)
_UNREAD = Skip("unread (--include-unread takes them as ham)")
_EXCLUDED = Skip("excluded")
_FILED = Skip("filed or warned of by sort, and not confirmed ('textdwv learn' confirms)")
PLACEHOLDER_BYTES = 1 << 16  # mbsync's placeholder is only a header and two lines.


def _is_text(found: Found) -> bool:
    return isinstance(found.content, str)


class Labeller:
    """Applies the user's options, and gives each label one spelling."""

    def __init__(self, options: ReadOptions, sent: bool = False) -> None:
        self.options = options
        self.sent: str | Skip = SENT if sent else Skip(Role.SENT.value)
        self.found_junk = False
        self._found_takeout = False
        self._spellings = Spellings()
        self._renamed = {key(old): new for old, new in options.rename.items()}
        if options.spam_label:
            self._renamed[key(options.spam_label)] = SPAM
        self._excluded = set(map(key, options.exclude))
        self._labels: set[str] = set()  # Keys of those met so far.
        self._folders: set[str] = set()
        self.final = cache(self._final)
        self._in_folder = cache(self._folder_label)

    def fixed(self, label: str, folder: str = "") -> LabelOf:
        """Label a folder of a corpus."""
        excluded = self._excludes(folder)
        return lambda found: _EXCLUDED if excluded else self.final(label, _is_text(found))

    def given(self, label: str, folder: str, flags: Iterable[str] = ()) -> LabelOf:
        """Label LABEL=PATH. An account's junk, trash, drafts and sent mail stay out."""
        fixed, role = self.fixed(label, folder), self.role(folder, flags)

        def label_for(found: Found) -> str | Skip:
            result = fixed(found)
            if _is_text(found) and isinstance(result, str) and of_mail(result) == SPAM:
                return result
            actual = role
            if found.state.gmail_labels is not None and result != SPAM and not folder:
                actual = self._gmail_folder(found)[1]
            if actual in (Role.JUNK, Role.DOUBTFUL) and result != SPAM:
                return Skip(actual.value)
            if actual is Role.SENT and result not in (SPAM, _EXCLUDED):
                return self.sent
            return Skip(actual.value) if actual in (Role.TRASH, Role.DRAFTS, Role.SENT) else result

        return label_for

    def account(self, folder: str, flags: Iterable[str] = ()) -> LabelOf:
        """Label a folder of a mail account."""
        role = self.role(folder, flags)
        is_inbox = role is Role.INBOX
        return lambda found: self._in_folder(folder, role, is_inbox and found.state.unread)

    def takeout(self, found: Found) -> str | Skip:
        """Label a Gmail Takeout mbox."""
        if found.state.gmail_labels is None:
            return UNLABELLED
        folder, role, unread = self._gmail_folder(found)
        label = self._in_folder(folder, role, unread)
        self._found_takeout = True
        self.found_junk |= role is Role.JUNK or label == SPAM
        return label

    def own(self, found: Found) -> str | Skip:
        """Take the label of a row of a table or an index."""
        return self.final(found.label, _is_text(found)) if found.label else UNLABELLED

    def piped(self, found: Found) -> str | Skip:
        return self.own(found) if found.label else self.takeout(found)

    def screened(self, label_of: LabelOf, folder: Folder, has_index: bool) -> LabelOf:
        """Leave out the mail of an account that its folder alone would mislabel."""
        is_imap_copy = not folder.read and "ImapMail" in os.path.abspath(folder.path).split(os.sep)

        def screened(found: Found) -> str | Skip:
            label = label_of(found)
            if isinstance(label, Skip) or label == SENT or _is_text(found):
                return label
            if is_imap_copy and not has_index and label != SPAM:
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

    def archived(
        self,
        label_of: LabelOf,
        folder: Folder,
        account: Iterable[Folder],
        headers: Callable[[Folder], Iterable[bytes]],
        takes_unread: bool,
    ) -> LabelOf:
        """Label only the mail in Gmail's All Mail that no other folder of the account lists."""
        from textdwv.sources.mail.filed import header_hash

        roles = ((self.role(other.name, other.flags), other) for other in account)
        others = [pair for pair in roles if pair[0] not in (Role.ALL_MAIL, Role.VIRTUAL)]
        listed = {header_hash(x): role for role, other in others for x in headers(other) if x}
        # Apple Mail keeps the inbox and sent mail only here. Its owner is the usual recipient.
        own = () if Role.SENT in listed.values() else headers(folder)
        recipients = Counter(filter(None, (_address(x, "delivered-to", "to") for x in own)))
        owner = max(recipients, key=recipients.__getitem__, default="")
        is_apple = any(file.kind is Kind.EMLX for file in folder.files)
        has_inbox = is_apple or (Role.INBOX not in listed.values() and not folder.read)

        def only_here(found: Found) -> str | Skip:
            if isinstance(label := label_of(found), Skip):
                return label
            if header_hash(header := header_of(found)) in listed:
                return Skip(Role.VIRTUAL.value)
            if found.state.draft:
                return Skip(Role.DRAFTS.value)
            if owner and _address(header, "from") == owner:
                return self.sent
            return _UNREAD if has_inbox and found.state.unread and not takes_unread else label

        return only_here

    def is_junk(self, folder: str, flags: Iterable[str] = ()) -> bool:
        role = self.role(folder, flags)
        return role is Role.JUNK or self._in_folder(folder, role, False) == SPAM

    def check_takeout(self) -> None:
        """A Takeout file shows only at its end whether it has spam."""
        if self._found_takeout and not self.found_junk and not self.options.folder_labels:
            raise InputError(f"Found no junk folder among the Gmail labels. {ASK_FOR_JUNK}")

    def matches(self) -> dict[str, bool]:
        """Say for each name in the options whether it fits a label or folder read so far."""
        options = self.options
        given = {
            "--exclude": options.exclude,
            "--rename": options.rename,
            "--spam-label": [options.spam_label] if options.spam_label else [],
        }
        return {
            f"{option} {name!r}": key(name) in self._labels
            or any(is_named(folder, name) for folder in self._folders)
            for option, names in given.items()
            for name in names
        }

    def role(self, folder: str, flags: Iterable[str] = ()) -> Role:
        return role_of(folder, flags, self.options.junk_folder)

    @cached_property
    def _filed(self) -> Any:
        from textdwv.sources.mail.filed import Filed

        return Filed()

    def _excludes(self, folder: str) -> bool:
        self._folders.add(folder)
        return any(is_named(folder, name) for name in self.options.exclude)

    def _gmail_folder(self, found: Found) -> tuple[str, Role, bool]:
        return folders.gmail_folder(found.state.gmail_labels, self.options.junk_folder)

    def _folder_label(self, folder: str, role: Role, unread: bool) -> str | Skip:
        if self._excludes(folder):
            return _EXCLUDED
        if unread and not self.options.include_unread:
            return _UNREAD
        label = folders.label_of(folder, role, self.options)
        for old, new in self._renamed.items():
            # A folder that is left out comes in only under its own name, not its parent's.
            if is_named(folder, old) and (label or not is_named(folder.rpartition("/")[0], old)):
                return self.final(new)
        if role is Role.SENT:
            return self.sent
        if key(folder.rpartition("/")[2]) == UNSURE:  # Where sort puts what nobody has judged.
            return Skip(UNSURE)
        return self.final(label) if label else Skip(role.value)

    def _final(self, label: str, is_text: bool = False) -> str | Skip:
        names = [name for tag in tags_of(label) if (name := self._spelt(tag, is_text))]
        if not names and not is_tags(label):
            return _EXCLUDED
        return of_tags(names) if is_tags(label) or self.options.multi_label else names[0]

    def _spelt(self, label: str, is_text: bool) -> str | None:
        """Return a label as it is learned, or None if it is excluded."""
        self._labels.add(key(label))
        if key(label) in self._excluded:
            return None
        label = self._renamed.get(key(label), label)
        label = self._spellings(label if is_text else of_mail(label))
        self._labels.add(key(label))
        return None if key(label) in self._excluded else label


def _address(header: bytes, *names: str) -> str:
    from email.utils import parseaddr

    value = (Named(*names).topmost(header) or b"")[:1000].decode("latin-1")
    return parseaddr(" ".join(value.replace("(", " ").split()))[1].lower()
