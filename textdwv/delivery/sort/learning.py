"""Learn from what the user has done in the mailbox: moves, junk keywords and sent mail."""

from collections import defaultdict
from collections.abc import Container, Iterator

from textdwv.delivery.sort.filer import Filer
from textdwv.delivery.sort.folders import FolderMap
from textdwv.delivery.sort.journal import Record, by_folder
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Judge
from textdwv.model.teaching import teachable
from textdwv.sources.mail.filed import digest
from textdwv.text.document import Document
from textdwv.text.parse import parse

FIRST_LESSONS = 200  # The newest messages of a folder that becomes a label.
HINT = "You have moved mail to {}. With --folder-labels, sort would file such mail there for you."


def learn(
    filer: Filer, classifier: Classifier, judge: Judge
) -> Iterator[tuple[Record, Document, str]]:
    """Teach what the user's moves and keywords say, and yield each lesson."""
    folders, lessons = filer.folders, {}
    for record in filer.journal.present():
        by_move = record.moved_from and folders.lesson(record.moved_from, record.folder)
        if not by_move:
            record.moved_from = None
        if label := by_move or _keyword_lesson(record, filer.keyword(record), folders):
            lessons[record] = label
        else:
            record.keyword = filer.keyword(record)
    flags = filer.flags(lessons)
    for batch in filer.read(flags):
        by_label: dict[str, list[Record]] = defaultdict(list)
        for record, result in zip(batch, judge(list(batch.values())), strict=True):
            label = lessons[record]
            is_users = not _by_filter(record, label, flags[record], result.verdict, folders)
            if is_users and teachable(batch[record]):
                by_label[label].append(record)
        for label, records in by_label.items():
            try:
                if filer.journal.writable:
                    classifier.learn([batch[record] for record in records], label)
            except InputError as error:
                filer.notes.append(f"Cannot learn your mail as {label}: {error}")
                continue
            for record in records:
                record.id = batch[record].id
                filer.journal.log("learned", record, label)
                yield record, batch[record], label
                if record.verdict == label:  # The user has confirmed our filing.
                    record.settle()
        for record in batch:
            record.moved_from, record.keyword = None, filer.keyword(record)
    filer.journal.save()


def new_labels(filer: Filer, established: Container[str]) -> list[str]:
    """Return the labels of the folders that the user has begun to fill, and mark their lessons.

    ``established`` are the folders that held mail before. Only --folder-labels makes those labels.
    """
    journal, folders = filer.journal, filer.folders
    found = [r for r in journal.present() if r.folder in folders.unlabelled and not r.verdict]
    if not filer.options.folder_labels:
        if not folders.targets.keys() - {SPAM, UNSURE}:
            moved = next((r for r in found if r.moved_from == folders.inbox), None)
            if moved and not journal.facts.get("hinted"):
                journal.facts["hinted"] = True
                filer.notes.append(HINT.format(moved.folder))
            return []
        found = [record for record in found if record.folder not in established]
    groups = by_folder(sorted(found, key=lambda record: record.arrived))
    for group in groups.values():
        for record in list(group.values())[-FIRST_LESSONS:]:
            record.settle(record.moved_from or folders.inbox)
    return [folders.unlabelled[folder] for folder in groups]


def note_sent(filer: Filer, classifier: Classifier) -> None:
    """Give the model the sent mail that it has not had."""
    if not filer.journal.writable:
        return
    facts, mailbox = filer.journal.facts, filer.mailbox
    model, noted = facts.get("sent", (None, ()))
    noted = set(noted if model == classifier.path else ())
    present: set[str] = set()
    for folder in filer.folders.sent:
        hashes = {key: digest(f"{folder}/{key}") for key in mailbox.listing(folder)}
        present.update(hashes.values())
        if new := dict(mailbox.headers(folder, [k for k in hashes if hashes[k] not in noted])):
            classifier.note_sent(map(parse, new.values()))
            noted.update(hashes[key] for key in new)
    facts["sent"] = [classifier.path, sorted(noted & present)]


def _keyword_lesson(record: Record, keyword: str, folders: FolderMap) -> str | None:
    if not keyword or keyword == record.keyword:
        return None
    place = folders.labels[record.folder]
    # Outside the inbox, a keyword that was there from the start is older than the user's filing.
    is_old = record.keyword is None and record.folder != folders.inbox
    if is_old and (place, keyword) != (SPAM, HAM):
        return None
    return keyword if keyword == SPAM or place in (SPAM, UNSURE) else place


def _by_filter(
    record: Record, label: str, flags: set[str], verdict: str, folders: FolderMap
) -> bool:
    """Whether a move or a keyword looks like the work of another filter, and not of the user.

    Mail clients' filters set the keywords without "$", and leave the message unread.
    """
    unread = not flags & {"\\seen", "junkrecorded"}
    from_inbox = record.moved_from == folders.inbox
    if label == SPAM:
        like_a_filter = "junk" in flags or (from_inbox and ("$junk" in flags or verdict == SPAM))
        return unread and like_a_filter
    if record.moved_from:
        return from_inbox and verdict == label  # So would ``sort`` on another computer.
    is_early = record.keyword is None or (unread and record.folder == folders.inbox)
    if is_early and flags & {"nonjunk", "notjunk"}:
        return True
    # Some clients put $NotJunk on all that they let pass, so it counts only as a correction.
    return folders.labels[record.folder] != SPAM and verdict not in (SPAM, UNSURE)
