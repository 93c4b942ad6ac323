"""What each folder is for, and from two scans which mail is new and who has moved the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from textdwv.delivery.sort.journal import Record
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.sources.folder import Folder
from textdwv.sources.labelling import Labeller
from textdwv.sources.mail.folders import Role, is_named, label_of, name_key, role_of
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Found

NEW_JUNK_FOLDER = "Junk"
MEMORY_SECONDS = 30 * 86400  # For mail that has vanished, since it may come back from the trash.


@dataclass(frozen=True)
class FolderMap:
    inbox: str
    labels: dict[str, str]  # By folder. Trash, sent mail and the like are not among them.
    targets: dict[str, str]  # By verdict. Only those for spam and unsure may not exist yet.
    sent: list[str]
    unlabelled: dict[str, str]  # Own folders that count as ham, with their would-be labels.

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


def follow(
    known: Iterable[Record],
    listed: Mapping[str, Collection[str]],
    arrivals: list[Record],
    folders: FolderMap,
    now: int,
    timed: bool = True,
) -> list[Record]:
    """Bring the records up to date, and return them with the new ones.

    ``listed`` holds the keys now in each folder, and ``arrivals`` a record for each new key.
    If ``timed``, the same message with another time of arrival is another delivery.
    """

    def same_time(record: Record, arrival: Record) -> bool:
        return not timed or record.arrived == arrival.arrived

    def moved_by_user(record: Record, arrival: Record) -> bool:
        # The mail of a renamed folder turns up under the new name, which confirms nothing.
        if record.folder in listed or arrival.folder == folders.inbox:
            record.settle(record.moved_from or record.folder)
        return True  # Unlike `_expected`, it explains any arrival.

    present: dict[str, list[Record]] = defaultdict(list)
    lost: dict[str, list[Record]] = defaultdict(list)
    leftovers = []
    # Gmail merges a moved message with a copy in the target. The copy's record is matched first.
    for record in sorted(known, key=lambda record: record.run is not None):
        if record.leftover:
            leftovers.append(record)
        else:
            is_there = record.key in listed.get(record.folder, ())
            (present if is_there else lost)[record.fingerprint].append(record)
    # Expected arrivals are matched first, so that an identical message is not taken for moved.
    for explains in (_expected, moved_by_user):
        unexplained = []
        for arrival in arrivals:
            for record in lost[arrival.fingerprint]:
                just_left = not record.missing_since or record.moving_to
                if (just_left or same_time(record, arrival)) and explains(record, arrival):
                    record.folder, record.key = arrival.folder, arrival.key
                    record.arrived = arrival.arrived
                    lost[arrival.fingerprint].remove(record)
                    present[arrival.fingerprint].append(record)
                    break
            else:
                unexplained.append(arrival)
        arrivals = unexplained
    records = [record for twins in present.values() for record in twins]
    for arrival in arrivals:
        twins = [t for t in present.get(arrival.fingerprint, ()) if t.folder != arrival.folder]
        original = next((twin for twin in twins if same_time(twin, arrival)), None)
        if ours := next((twin for twin in twins if twin.moving_to == arrival.folder), None):
            leftovers.append(ours.land_as_copy(arrival.folder, arrival.key or ""))
        elif original and folders.labels.get(original.folder) == SPAM:
            continue  # A client's move by copying may be half done, so this one waits.
        else:
            if original:
                arrival.settle(original.folder)
            records.append(arrival)
    for record in records:
        record.moving_to = record.missing_since = None
    for record in (record for twins in lost.values() for record in twins):
        record.missing_since = record.missing_since or now
        is_out_of_sight = record.verdict and record.folder not in listed  # As by --exclude.
        if now - record.missing_since < MEMORY_SECONDS or is_out_of_sight:
            records.append(record)
    return records + leftovers


def infer_moves(new: list[Record], unseen: Mapping[str, int], inbox: str) -> None:
    """Find the moves made before any scan. ``unseen`` counts what came and went in each folder."""
    sources = [folder for folder, count in unseen.items() if count > 0]
    if len(sources) != 1:  # Some servers skip UIDs, and then every folder with new mail has a gap.
        return
    (source,) = sources
    if source == inbox:
        elsewhere = sorted((t for t in new if t.folder != inbox), key=lambda t: t.arrived)
        for record in elsewhere[-unseen[inbox] :]:
            record.settle(inbox)
    else:
        rescued = [record for record in new if record.folder == inbox]
        for record in rescued:  # If it is unclear which one it was, all stay and none teaches.
            record.settle(source if len(rescued) <= unseen[source] else None)


def _expected(record: Record, arrival: Record) -> bool:
    """Whether we moved it there, or it has only got a new key."""
    if arrival.folder != (record.moving_to or record.folder):
        return False
    if record.moving_to:
        record.land(record.moving_to)
    return True
