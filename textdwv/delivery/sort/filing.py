"""Which folder takes each label's mail, and what a move between two folders teaches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM
from textdwv.sources.batch import Found
from textdwv.sources.labelling import Labeller
from textdwv.sources.mail.folders import Role, is_named, label_of, name_key, role_of
from textdwv.sources.options import ReadOptions
from textdwv.sources.tree import Folder

NEW_JUNK_FOLDER = "Junk"


@dataclass(frozen=True)
class Filing:
    inbox: str
    labels: dict[str, str]  # By folder. Trash, sent mail and the like are not among them.
    targets: dict[str, str]  # By label. Only the folder for spam may not exist yet.

    @classmethod
    def of(cls, name: str, folders: list[Folder], known: Iterable[str], given: ReadOptions) -> Self:
        """Label the folders as ``train --folder-labels`` does, but only with ``known`` labels."""
        options = replace(given, folder_labels=True)
        labeller = Labeller(options)
        roles = {folder.name: labeller.role(folder.name, folder.flags) for folder in folders}
        inboxes = [folder for folder, role in roles.items() if role is Role.INBOX]
        if options.junk_folder and role_of(options.junk_folder) is Role.INBOX:
            raise InputError("The inbox cannot be the junk folder. Give another --junk-folder.")
        if not inboxes:
            raise InputError(f"Found no inbox in {name}. Give a Maildir or imaps://user@host.")
        inbox = min(inboxes, key=lambda folder: folder.upper() != "INBOX")
        spellings = {name_key(label): label for label in (*known, HAM, SPAM)}
        labels = {inbox: HAM}
        targets: dict[str, str] = {}

        def own_label(folder: str) -> str:
            return name_key(label_of(folder, Role.OWN, options) or "")

        # Of several folders for one label, one that the server marks comes first, then a parent.
        for folder in sorted(folders, key=lambda f: ("\\junk" not in f.flags, f.name.count("/"))):
            if folder.name != inbox and (label := _label(labeller, folder)):
                if label == HAM and roles[folder.name] is Role.ARCHIVE:
                    label = own_label(folder.name)  # As after "train Archive=PATH".
                labels[folder.name] = label = spellings.get(name_key(label), HAM)
                if label != HAM and (label != SPAM or _may_take_spam(folder.name, options)):
                    targets.setdefault(label, folder.name)
        junk = targets.setdefault(SPAM, options.junk_folder or NEW_JUNK_FOLDER)
        if (labels.get(junk) if junk in roles else _label(labeller, Folder("", junk, []))) != SPAM:
            raise InputError(f"{junk} is excluded or renamed. Give another --junk-folder.")
        return cls(inbox, labels, targets)

    @property
    def junk(self) -> set[str]:
        return {folder for folder, label in self.labels.items() if label == SPAM}

    def lesson(self, source: str, target: str) -> str | None:
        """Return the label that a user gives a message by moving it, if any."""
        old, new = self.labels.get(source), self.labels.get(target)
        if old is None or old == new:  # A folder that is gone was renamed, with all in it.
            return None
        # Putting a receipt in the archive does not say that it is no receipt.
        return new if new != HAM or old == SPAM or target == self.inbox else None


def _label(labeller: Labeller, folder: Folder) -> str | None:
    try:
        label = labeller.account(folder.name, folder.flags)(Found(b""))
    except InputError:  # A folder named "Unsure" says nothing about its mail.
        return None
    return label if isinstance(label, str) else None


def _may_take_spam(folder: str, options: ReadOptions) -> bool:
    return not options.junk_folder or is_named(folder, options.junk_folder)
