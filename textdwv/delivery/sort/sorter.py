"""One run of ``sort``: learn from what the user has done, then file the inbox. Or undo a run."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from email.utils import parsedate_to_datetime
from itertools import repeat
from typing import NamedTuple, Self

from textdwv import reasons
from textdwv.delivery.sort import learning
from textdwv.delivery.sort.filer import Decision, Filer, UnsafeFolder
from textdwv.delivery.sort.journal import Record, by_folder
from textdwv.delivery.sort.mailbox import FLAGGED, KEYWORDS, PHISHING, is_marked
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Judge, Result, assess
from textdwv.model.summary import evidence
from textdwv.senders.identity import identity
from textdwv.sources.mail.filed import digest, header_hash
from textdwv.sources.mail.state import is_placeholder
from textdwv.sources.options import BUDGET_MEGABYTES, Budget
from textdwv.sources.raw import Excerpt
from textdwv.text.document import Document

RECENT = 200  # Messages of the inbox, and junked ones, that are judged again after a lesson.
JUNK_SECONDS = 30 * 86400  # For so long, junked mail returns if the user approves of its sender.
EXPLAINED = 200  # Junked messages of a run whose evidence is stored. Each takes milliseconds.
PLACEHOLDERS = "mbsync placeholders"  # Moving one would delete the message that it stands for.
MARKED_SPAM = "spam that you have read or marked"
AWAITING_UPLOAD = "filed messages stay until a sync has uploaded them, and sort has run again."
APPROVING = {reasons.TAUGHT, reasons.ALLOWED, reasons.CORRESPONDENT}


class Action(NamedTuple):
    action: str  # "move", "mark", "learn", or "leave" for unsure mail
    id: str
    sender: str
    subject: str
    label: str | None
    confidence: float | None
    source: str
    folder: str
    date: str
    reasons: list[str] | None

    @classmethod
    def of(
        cls, action: str, record: Record, document: Document, label: str | None, folder: str
    ) -> Self:
        day = date.fromtimestamp(record.arrived)
        with suppress(ValueError, OverflowError):
            day = parsedate_to_datetime(document.date).date()
        names = document.id, document.sender, document.subject
        source = record.moved_from or record.folder
        is_ours = label and action != "learn"
        confidence, codes = (record.confidence, record.reasons) if is_ours else (None, None)
        return cls(action, *names, label, confidence, source, folder, day.isoformat(), codes)


@dataclass
class Run:
    """What one run did or, in a dry run, would do."""

    actions: list[Action] = field(default_factory=list)
    left: Counter[str] = field(default_factory=Counter)  # In the inbox, by verdict or reason.
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # Why some mail could not be filed.


@dataclass(frozen=True)
class Policy:
    threshold: float | None = None
    include_read: bool = False  # Mail that is read or marked may go to the junk folder too.
    unsure_folder: str | None = None
    unsure_flag: str | None = None


@dataclass
class Sorter:
    filer: Filer
    classifier: Classifier
    policy: Policy
    watching: bool = False
    megabytes: int = BUDGET_MEGABYTES  # That a run may download, to judge the inbox.

    def sort(self, rescan: bool = False) -> Run:
        filer, journal, classifier, run = self.filer, self.filer.journal, self.classifier, Run()
        with filer.locked():
            filer.map_folders(classifier.labels, self.policy.unsure_folder)
            established = {r.folder for r in journal.present() if not r.moved_from}
            is_first = not journal.records
            filer.scan(self.watching)
            learning.restore(filer, classifier.store)
            if not classifier.read_only:
                run.actions += self._learn(filer.folders.labels if is_first else established)
            run.actions += self._return_mistakes(any(a.label != SPAM for a in run.actions))
            self._reconsider(rescan)
            self._carry_out(self._plan(run), run)
            if waiting := sum(record.leftover for record in journal.records):
                filer.notes.append(f"The originals of {waiting:,} {AWAITING_UPLOAD}")
            journal.facts.update(ran_at=int(time.time()), faults=run.faults)
            journal.save()
            learning.back_up(filer, classifier.store)
        run.notes += _take_notes(filer)
        return run

    def wait(self) -> None:
        """Return when something may have changed since the last run."""
        filer = self.filer
        filer.mailbox.wait({folder: filer.listed.get(folder) for folder in filer.folders.watched})

    def _judge(self) -> Judge:
        return self.classifier.judge(threshold=self.policy.threshold)

    def _learn(self, established: Container[str]) -> list[Action]:
        filer, classifier = self.filer, self.classifier
        if labels := learning.new_labels(filer, established):
            filer.map_folders([*classifier.labels, *labels], self.policy.unsure_folder)
        lessons = {
            record: Action.of("learn", record, document, label, record.folder)
            for record, document, label in learning.learn(filer, classifier, self._judge())
        }
        learning.note_sent(filer, classifier)
        set_phishing(filer, (r for r, lesson in lessons.items() if lesson.label != SPAM), False)
        return list(lessons.values())

    def _approved(self, junked: list[Record], rescued: bool) -> Iterator[Record]:
        """Yield the junked mail that the user has since taught, or whose sender they now know."""
        facts, judge = self.filer.journal.facts, self._judge()
        rules = digest(repr(self.classifier.senders.list()))
        junked = [r for r in junked if (r.filed_at or 0) > time.time() - JUNK_SECONDS]
        if not rescued and facts.get("rules", rules) == rules:
            junked.sort(key=lambda record: record.arrived)
            junked = junked[-RECENT:] if facts.get("model") != self.classifier.revision else []
        facts["rules"] = rules
        for batch in self.filer.read(junked, Budget(self.megabytes)):
            for record, result in zip(batch, judge(list(batch.values())), strict=True):
                codes = set(result.reasons or ())
                is_safe = reasons.TAUGHT in codes or not reasons.has_warning(codes)
                if result.verdict != SPAM and codes & APPROVING and is_safe:
                    record.reasons = result.reasons
                    yield record

    def _return_mistakes(self, rescued: bool) -> list[Action]:
        """Return junked mail that the user has since approved, and filed mail no sync uploads."""
        filer, inbox = self.filer, self.filer.folders.inbox
        filed = [record for record in filer.journal.present() if record.verdict]
        junked = [record for record in filed if record.verdict == SPAM]
        mistakes = [record for record in junked if filer.keyword(record) == HAM]
        mistakes += self._approved([record for record in junked if record not in mistakes], rescued)
        actions = [action._replace(label=HAM) for action in _return(filer, mistakes).values()]
        for folder, group in by_folder(r for r in filed if r.folder != inbox).items():
            if keys := filer.sync.stranded(folder, group):
                filer.notes.append(f"Mail filed in {folder} has not been uploaded, so it returns.")
                actions += _return(filer, [group[key] for key in keys]).values()
        return actions

    def _reconsider(self, rescan: bool) -> None:
        """Have recent mail judged again if the model has changed, and all if the settings have."""
        journal, folders = self.filer.journal, self.filer.folders
        facts, revision = journal.facts, self.classifier.revision
        others = {label: to for label, to in folders.targets.items() if label not in (SPAM, UNSURE)}
        settings = [self.classifier.path, others, vars(self.policy)]
        records = sorted(journal.present(folders.inbox), key=lambda record: record.arrived)
        if not rescan and facts.get("settings") == settings:
            records = records[-RECENT:] if facts.get("model") != revision else []
        for record in records:
            record.judged = False
        facts.update(settings=settings, model=revision)

    def _plan(self, run: Run) -> dict[Record, Action]:
        """Judge the mail that is waiting, and return what its verdicts call for."""
        filer, budget = self.filer, Budget(self.megabytes)
        inbox = filer.journal.present(filer.folders.inbox)
        waiting = [record for record in inbox if not record.judged and not record.settled]
        plan, excerpts = self._propose(waiting, run, budget)
        plan |= self._propose(excerpts, run)[0]
        for record in waiting if budget.skipped else ():  # The next run must not download them.
            record.judged = record not in plan
        run.notes += budget.notes()
        # Flags are read last, since the user may have read mail meanwhile. Our keyword for unsure
        # mail is no mark of theirs, but a star may be.
        ours, allowed = {(self.policy.unsure_flag or "").lower()} - {FLAGGED}, {}
        for record, flags in filer.flags(waiting).items():
            record.marked |= is_marked(flags - ours)
            if record in plan and self._may_act(record, plan[record].label, flags):
                allowed[record] = plan[record]
            elif record in plan:
                _leave(record, MARKED_SPAM if plan[record].label == SPAM else UNSURE, run)
        return allowed

    def _propose(
        self, records: list[Record], run: Run, budget: Budget | None = None
    ) -> tuple[dict[Record, Action], list[Record]]:
        """Return the actions, and the excerpts to judge again: a lesson matches only whole mail."""
        folders, judge, plan, excerpts = self.filer.folders, self._judge(), {}, []
        quota = repeat(True, EXPLAINED)
        for batch in self.filer.read(records, budget):
            results = judge(list(batch.values()))
            for (record, document), result in zip(batch.items(), results, strict=True):
                verdict = PLACEHOLDERS if is_placeholder(document.raw or b"") else result.verdict
                target = folders.targets.get(verdict)
                record.confidence, record.reasons = result.confidence, result.reasons
                if verdict == SPAM and self.filer.journal.writable:
                    record.evidence = _evidence(judge, document, result) if next(quota, 0) else ""
                record.last_verdict = None if verdict == PLACEHOLDERS else verdict
                is_marking = self.policy.unsure_flag or _has_warning(record)
                kind = "move" if target else "mark" if is_marking else "leave"
                if not target and verdict != UNSURE:
                    _leave(record, verdict, run)
                elif isinstance(document.raw, Excerpt) and kind != "leave":
                    excerpts.append(record)
                else:
                    record.header, record.id = header_hash(document.headers), document.id
                    record.warned |= verdict in (SPAM, UNSURE) and _has_warning(record)
                    folder = target or record.folder
                    plan[record] = Action.of(kind, record, document, verdict, folder)
        return plan, excerpts

    def _may_act(self, record: Record, verdict: str | None, flags: set[str]) -> bool:
        if verdict not in (SPAM, UNSURE):
            return True
        if HAM in map(KEYWORDS.get, flags) or (verdict == UNSURE and record.flagged):
            return False
        return self.policy.include_read or not record.marked

    def _carry_out(self, plan: dict[Record, Action], run: Run) -> None:
        filer, flag, folders = self.filer, self.policy.unsure_flag, {}
        for label in sorted({a.label or "" for a in plan.values() if a.action == "move"}):
            try:
                folders[label] = filer.folder_for(label)
            except UnsafeFolder as fault:
                run.faults.append(str(fault))
        # Setting a keyword changes the times by which this is known.
        by_copy = {folder for folder in folders.values() if not filer.sync.is_current(folder)}
        moves = {
            r: Decision(folders[a.label], a.label) for r, a in plan.items() if a.label in folders
        }
        unsure = [record for record, action in plan.items() if action.label == UNSURE]
        if flag:
            filer.set_flag(unsure, flag)
        filer.set_flag(filter(_has_warning, unsure), FLAGGED)  # Few clients show $Phishing.
        set_phishing(filer, {*unsure, *moves})
        for record in unsure:
            record.flagged = bool(flag) or _has_warning(record)
            record.judged = record not in moves
            if plan[record].action != "move" and not record.logged:
                record.logged = True
                filer.journal.log("unsure", record, UNSURE)
            if plan[record].action == "leave":
                _leave(record, UNSURE, run)
        for record in filer.file(moves, by_copy):
            run.actions.append(plan[record]._replace(folder=moves[record].folder))
        run.actions += [action for action in plan.values() if action.action == "mark"]


def undo_last_run(filer: Filer) -> Run:
    """Mail that the user has since moved to another folder stays. Name what else cannot return."""
    with filer.locked():
        filer.map_as_last_run()
        filer.scan()
        facts, inbox = filer.journal.facts, filer.folders.inbox
        facts.pop("unfinished", None)
        filed = [r for r in filer.journal.records if r.run == facts.get("run", 0)]
        actions = _return(filer, [record for record in filed if record.folder != inbox])
    return Run(list(actions.values()), notes=_take_notes(filer))


def _return(filer: Filer, records: list[Record]) -> dict[Record, Action]:
    """Put filed mail back in the inbox for good, and leave a note on any that cannot return."""
    if not records:
        return {}
    readable = {r: r for r in records if not r.missing_since} | filer.journal.twins(records)
    owners, inbox = {twin: record for record, twin in readable.items()}, filer.folders.inbox
    # A message that the server will not send can still be moved.
    actions = {r: Action.of("move", r, Document("", ""), None, inbox) for r in readable}
    for batch in filer.read(owners):
        for twin, document in batch.items():
            actions[owners[twin]] = Action.of("move", owners[twin], document, None, inbox)
            if is_placeholder(document.raw or b""):
                del actions[owners[twin]]
    returned = {r: actions[r] for r in filer.undo(actions, settle=True)}
    set_phishing(filer, returned, False)
    for record in (record for record in records if record not in returned):
        is_stub = record in readable and record not in actions
        why = "only a placeholder is there" if is_stub else "it is no longer there"
        if record.folder not in filer.listed:
            why = "that folder is gone or left out"
        arrived = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.arrived))
        filer.notes.append(f"Cannot return the message of {arrived} from {record.folder}: {why}.")
    return returned


def _has_warning(record: Record) -> bool:
    return reasons.has_warning(record.reasons)


def set_phishing(filer: Filer, records: Iterable[Record], wanted: bool = True) -> None:
    with suppress(InputError):  # Not every server keeps keywords.
        filer.set_flag(filter(_has_warning, records), PHISHING, wanted)


def _evidence(judge: Judge, document: Document, result: Result) -> str:
    """Say what weighed in a message's score, for a review after the model has changed."""
    if reasons.TAUGHT in (result.reasons or ()):
        return ""
    found, who = assess([judge.scorer], [document], judge.combiner), identity(document)
    words = " ".join(evidence(judge.scorer, document, found))
    for name, word in ((who.address, "it"), (who.domain, "its domain")):
        words = words.replace(f"from {name},", f"from {word},")
    return words.replace(f", {who.name[:60]},", "")


def _leave(record: Record, reason: str, run: Run) -> None:
    record.judged = True
    run.left[reason] += 1


def _take_notes(filer: Filer) -> list[str]:
    notes, filer.notes[:] = filer.notes[:], []
    return notes
