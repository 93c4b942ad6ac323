"""Which folder takes each label's mail, and what a move between two folders teaches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.sources.folder import Folder
from textdwv.sources.labelling import Labeller
from textdwv.sources.mail.folders import Role, is_named, label_of, name_key, role_of
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Found

NEW_JUNK_FOLDER = "Junk"


@dataclass(frozen=True)
class FolderMap:
    inbox: str
    labels: dict[str, str]  # By folder. Trash, sent mail and the like are not among them.
    targets: dict[str, str]  # By verdict. Only those for spam and unsure may not exist yet.
    sent: list[str]
    unlabelled: dict[
        str, str
    ]  # The user's own folders that count as ham, and their would-be labels.

    @classmethod
    def of(
        cls,
        name: str,
        folders: list[Folder],
        known: Iterable[str],
        given: ReadOptions,
        unsure_folder: str | None = None,
    ) -> Self:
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
        unlabelled = {}
        # Of several folders for one label, one that the server marks comes first, then a parent.
        for folder in sorted(folders, key=lambda f: ("\\junk" not in f.flags, f.name.count("/"))):
            role = roles[folder.name]
            if folder.name == inbox or role is Role.ALL_MAIL:  # It lists moved mail too.
                continue
            if unsure_folder and UNSURE not in targets and is_named(folder.name, unsure_folder):
                labels[folder.name], targets[UNSURE] = UNSURE, folder.name
            elif label := _label(labeller, folder):
                if label == HAM and role is Role.ARCHIVE:  # As after "train Archive=PATH".
                    label = label_of(folder.name, Role.OWN, options) or HAM
                if role is Role.OWN and name_key(label) not in spellings:
                    unlabelled[folder.name] = label
                labels[folder.name] = label = spellings.get(name_key(label), HAM)
                takes_spam = not options.junk_folder or is_named(folder.name, options.junk_folder)
                if label != HAM and (label != SPAM or takes_spam):
                    targets.setdefault(label, folder.name)
        if unsure_folder:
            unsure = targets.setdefault(UNSURE, unsure_folder)
            if (roles.get(unsure) or labeller.role(unsure)) is not Role.OWN:
                raise InputError(f"{unsure} has another purpose. Give another --unsure-folder.")
        junk = targets.setdefault(SPAM, options.junk_folder or NEW_JUNK_FOLDER)
        if (labels.get(junk) if junk in roles else _label(labeller, Folder("", junk, []))) != SPAM:
            raise InputError(f"{junk} is excluded or renamed. Give another --junk-folder.")
        sent = [
            folder
            for folder, role in roles.items()
            if role is Role.SENT and not any(is_named(folder, name) for name in options.exclude)
        ]
        return cls(inbox, labels, targets, sent, unlabelled)

    @property
    def watched(self) -> list[str]:
        """The inbox, and then the folders to and from which a move teaches most."""
        return [self.inbox, *(folder for folder in self.targets.values() if folder in self.labels)]

    def lesson(self, source: str, target: str) -> str | None:
        """Return the label that a user gives a message by moving it, if any."""
        old, new = self.labels.get(source), self.labels.get(target)
        if old is None or new in (old, UNSURE):
            return None
        # Moving a receipt to the archive does not make it ham.
        return new if new != HAM or old in (SPAM, UNSURE) or target == self.inbox else None


def _label(labeller: Labeller, folder: Folder) -> str | None:
    label = labeller.account(folder.name, folder.flags)(Found(b""))
    return label if isinstance(label, str) else None
