"""The rules by which a document of a labelled source gets its label or is left out."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from textdwv.errors import InputError
from textdwv.labels import SENT, SPAM, UNSURE, Spellings, is_tags, key, of_mail, of_tags, tags_of
from textdwv.sources.batch import Found
from textdwv.sources.mail.folders import Role, is_named, label_of, role_of
from textdwv.sources.options import ReadOptions


class Skip(NamedTuple):
    reason: str


Rule = Callable[[Found], str | Skip]

UNLABELLED = Skip("without a label")
ASK_FOR_JUNK = (
    "Name it with --junk-folder, add spam=PATH, or make each folder a label with --folder-labels."
)
UNREAD = Skip("unread (--include-unread takes them as ham)")
_EXCLUDED = Skip("excluded")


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

    def fixed(self, label: str, folder: str = "") -> Rule:
        """The rule for a folder of a corpus."""
        excluded = self._excludes(folder)
        return lambda found: _EXCLUDED if excluded else self.final(label, _is_text(found))

    def given(self, label: str, folder: str, flags: Iterable[str] = ()) -> Rule:
        """The rule for LABEL=PATH. An account's junk, trash, drafts and sent mail stay out."""
        rule, role = self.fixed(label, folder), self.role(folder, flags)

        def label_for(found: Found) -> str | Skip:
            result = rule(found)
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

    def account(self, folder: str, flags: Iterable[str] = ()) -> Rule:
        """The rule for a folder of a mail account."""
        role = self.role(folder, flags)
        return lambda found: self._in_folder(
            folder, role, role is Role.INBOX and found.state.unread
        )

    def takeout(self, found: Found) -> str | Skip:
        """The rule for a Gmail Takeout mbox."""
        if found.state.gmail_labels is None:
            return UNLABELLED
        folder, role, unread = self._gmail_folder(found)
        label = self._in_folder(folder, role, unread)
        self._found_takeout = True
        self.found_junk |= role is Role.JUNK or label == SPAM
        return label

    def own(self, found: Found) -> str | Skip:
        """The rule for a table or an index, whose rows have labels."""
        return self.final(found.label, _is_text(found)) if found.label else UNLABELLED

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

    def _excludes(self, folder: str) -> bool:
        self._folders.add(folder)
        return any(is_named(folder, name) for name in self.options.exclude)

    def _gmail_folder(self, found: Found) -> tuple[str, Role, bool]:
        from textdwv.sources.mail.gmail import folder_of

        return folder_of(found.state.gmail_labels, self.options.junk_folder)

    def _folder_label(self, folder: str, role: Role, unread: bool) -> str | Skip:
        if self._excludes(folder):
            return _EXCLUDED
        if unread and not self.options.include_unread:
            return UNREAD
        label = label_of(folder, role, self.options)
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
