"""Return the mail of the last run to the inbox, where it then stays."""

import time

from textdwv.delivery.sort.clerk import Clerk
from textdwv.delivery.sort.journal import Trace
from textdwv.delivery.sort.run import Action, Run, is_stub, read
from textdwv.sources.options import ReadOptions
from textdwv.text.document import Document


def undo(clerk: Clerk, options: ReadOptions) -> Run:
    """What the user has since moved to another folder is theirs. Name what else cannot return."""
    with clerk.turn():
        journal, facts = clerk.journal, clerk.journal.facts
        clerk.resume((), options)
        clerk.look()
        inbox, run = clerk.filing.inbox, facts.get("run", 0)
        filed = [trace for trace in journal.traces if trace.run == run and trace.folder != inbox]
        present = {(trace.folder, trace.fingerprint): trace for trace in journal.present()}
        # Gmail keeps one copy in a folder, so a message that it had already was merged with it.
        twins = {t: present.get((t.folder, t.fingerprint)) for t in filed if t.missing_since}
        merged = {trace: twin for trace, twin in twins.items() if twin and twin.run != run}
        there = {trace: trace for trace in filed if not trace.missing_since} | merged
        actions, stubs = _actions(clerk, there)
        for trace in actions:
            trace.settled = True
        returned = clerk.move({trace: inbox for trace in actions if trace not in merged})
        returned += clerk.restore({t: merged[t] for t in actions if t in merged}, inbox)
        for trace in set(filed).difference(returned):
            why = "only a placeholder is there" if trace in stubs else "it is no longer there"
            if trace.folder not in clerk.listed:
                why = "that folder is gone or left out"
            arrived = time.strftime("%Y-%m-%d %H:%M", time.localtime(trace.arrived))
            clerk.notes.append(
                f"Cannot return the message of {arrived} from {trace.folder}: {why}."
            )
        facts.pop("unfinished", None)
        journal.save()
    return Run([actions[trace] for trace in returned], notes=clerk.take_notes())


def _actions(clerk: Clerk, there: dict[Trace, Trace]) -> tuple[dict[Trace, Action], set[Trace]]:
    """Describe each return, given the trace under which the message can be read."""
    inbox, stubs = clerk.filing.inbox, set()
    # A message that the server will not send can still be moved.
    named = {t: Action.of("move", t, Document("", ""), None, inbox) for t in there.values()}
    for batch in read(clerk, there.values()):
        named |= {t: Action.of("move", t, document, None, inbox) for t, document in batch.items()}
        stubs |= {trace for trace, document in batch.items() if is_stub(document)}
    return {trace: named[place] for trace, place in there.items() if place not in stubs}, stubs
