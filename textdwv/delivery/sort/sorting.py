"""Sort a mailbox: learn from what the user has done, then file the inbox."""

import time
from dataclasses import dataclass

from textdwv.delivery.sort import learning, upgrading
from textdwv.delivery.sort.clerk import Clerk, UnsafeFolder
from textdwv.delivery.sort.flags import FLAGGED, is_marked, says_not_junk
from textdwv.delivery.sort.journal import Trace
from textdwv.delivery.sort.run import Action, Run, is_stub, read
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.classifier import Classifier
from textdwv.sources.mail.filed import header_hash
from textdwv.sources.options import ReadOptions

RECENT = 200  # Inbox messages that are judged again when the model has changed.
PLACEHOLDERS = "mbsync placeholders"
MARKED_SPAM = "spam that you have read or marked"


@dataclass(frozen=True)
class Policy:
    threshold: float | None = None
    include_read: bool = False  # Mail that is read or marked may go to the junk folder too.
    unsure_folder: str | None = None
    unsure_flag: str | None = None

    @property
    def own_keywords(self) -> set[str]:
        """What is no mark of the user's. A star may always be theirs."""
        return {(self.unsure_flag or "").lower()} - {FLAGGED}


class Sorter:
    def __init__(
        self, clerk: Clerk, classifier: Classifier, options: ReadOptions, policy: Policy
    ) -> None:
        self._clerk, self._classifier = clerk, classifier
        self._options, self._policy = options, policy
        if clerk.journal.writable:
            clerk.journal.claim()

    def sort(self, rescan: bool = False) -> Run:
        clerk, classifier, run = self._clerk, self._classifier, Run()
        with clerk.turn():
            clerk.survey(classifier.labels, self._options, self._policy.unsure_folder)
            clerk.look()
            upgrading.complete(clerk)
            if not classifier.read_only:
                judge = classifier.judge(threshold=self._policy.threshold)
                run.actions += learning.learn(clerk, classifier, judge)
                if clerk.journal.writable:
                    learning.note_sent(clerk, classifier)
            run.actions += self._return_disowned()
            self._reconsider(rescan)
            plan = self._plan(run)
            run.actions += self._carry_out(plan, run)
        run.notes = clerk.take_notes()
        return run

    def _return_disowned(self) -> list[Action]:
        """Take what we have junked, and the user has marked as not junk, out of harm's way."""
        clerk, inbox = self._clerk, self._clerk.filing.inbox
        junked = [trace for trace in clerk.journal.present() if trace.verdict == SPAM]
        disowned = [t for t in junked if clerk.listed[t.folder].get(t.key or "") == HAM]
        actions = {
            trace: Action.of("move", trace, document, HAM, inbox)
            for batch in read(clerk, disowned)
            for trace, document in batch.items()
        }
        for trace in actions:
            trace.settled = True
        return [actions[trace] for trace in clerk.move(dict.fromkeys(actions, inbox))]

    def _reconsider(self, rescan: bool) -> None:
        """Have recent mail judged again if the model has changed, and all if the settings have."""
        journal, filing, policy = self._clerk.journal, self._clerk.filing, self._policy
        facts, revision = journal.facts, self._classifier.revision
        others = {label: to for label, to in filing.targets.items() if label not in (SPAM, UNSURE)}
        settings = [self._classifier.path, others, vars(policy)]
        traces = sorted(journal.present(filing.inbox), key=lambda trace: trace.arrived)
        if not rescan and facts.get("settings") == settings:
            traces = traces[-RECENT:] if facts.get("model") != revision else []
        for trace in traces:
            trace.judged = False
        facts.update(settings=settings, model=revision)

    def _plan(self, run: Run) -> dict[Trace, Action]:
        """Judge the mail that is waiting, and return what its verdicts call for."""
        clerk, inbox = self._clerk, self._clerk.filing.inbox
        judge = self._classifier.judge(threshold=self._policy.threshold)
        waiting = [t for t in clerk.journal.present(inbox) if not t.judged and not t.settled]
        plan = {}
        for batch in read(clerk, waiting):
            for (trace, document), result in zip(
                batch.items(), judge(list(batch.values())), strict=True
            ):
                verdict = PLACEHOLDERS if is_stub(document) else result.verdict
                target = clerk.filing.targets.get(verdict)
                if target or (verdict == UNSURE and self._policy.unsure_flag):
                    kind = "move" if target else "mark"
                    action = Action.of(kind, trace, document, verdict, target or inbox)
                    plan[trace] = action._replace(confidence=result.confidence)
                    trace.header = header_hash(document.headers)
                else:
                    self._leave(trace, verdict, run)
        # Flags come last, since the user may have been reading meanwhile.
        allowed = {}
        for trace, flags in clerk.flags(waiting).items():
            trace.marked |= is_marked(flags - self._policy.own_keywords)
            if trace in plan and self._may_act(trace, plan[trace].label, flags):
                allowed[trace] = plan[trace]
            elif trace in plan:
                self._leave(trace, MARKED_SPAM if plan[trace].label == SPAM else UNSURE, run)
        return allowed

    def _may_act(self, trace: Trace, verdict: str | None, flags: set[str]) -> bool:
        if verdict not in (SPAM, UNSURE):
            return True
        if says_not_junk(flags) or (verdict == UNSURE and trace.flagged):
            return False
        return self._policy.include_read or not trace.marked

    def _leave(self, trace: Trace, reason: str, run: Run) -> None:
        trace.judged = True
        run.left[reason] += 1

    def _carry_out(self, plan: dict[Trace, Action], run: Run) -> list[Action]:
        clerk, facts, flag = self._clerk, self._clerk.journal.facts, self._policy.unsure_flag
        folders = {}
        for label in sorted({a.label or "" for a in plan.values() if a.action == "move"}):
            try:
                folders[label] = clerk.provide(label, (t for t in plan if plan[t].label == label))
            except UnsafeFolder as fault:
                run.faults.append(str(fault))
        moves = {trace: action for trace, action in plan.items() if action.label in folders}
        unsure = [trace for trace, action in plan.items() if action.label == UNSURE]
        if flag and clerk.journal.writable:
            clerk.mailbox.add_flag(clerk.filing.inbox, [t.key or "" for t in unsure], flag)
            for trace in unsure:
                trace.flagged, trace.judged = True, trace not in moves
        if moves and not facts.get("unfinished"):  # A killed run and its rerun are undone as one.
            facts.update(run=facts.get("run", 0) + 1, unfinished=True)
            facts.update(junk_folder=self._options.junk_folder)
            facts.update(unsure_folder=self._policy.unsure_folder)
        for trace, action in moves.items():
            trace.run, trace.verdict, trace.filed_at = facts["run"], action.label, int(time.time())
            moves[trace] = action._replace(folder=folders[action.label or ""])
        moved = clerk.move({trace: action.folder for trace, action in moves.items()})
        facts.pop("unfinished", None)
        clerk.journal.save()
        return [moves[t] for t in moved] + [a for a in plan.values() if a.action == "mark"]
