"""Tell from two looks at a mailbox which mail is new, which we moved and which the user did."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from textdwv.delivery.sort.journal import Trace

MEMORY_SECONDS = 30 * 86400  # For mail that has vanished, since it may come back from the trash.


def follow(
    known: Iterable[Trace],
    listed: Mapping[str, Collection[str]],
    arrivals: list[Trace],
    junk: Collection[str],
    now: int,
    timed: bool = True,
) -> list[Trace]:
    """Bring the traces up to date, and return them with the new ones.

    ``listed`` holds the keys now in each folder, and ``arrivals`` a trace for each new key.
    If ``timed``, the same message with another time of arrival is another delivery.
    """

    def same_time(trace: Trace, arrival: Trace) -> bool:
        return not timed or trace.arrived == arrival.arrived

    present: dict[str, list[Trace]] = defaultdict(list)
    lost: dict[str, list[Trace]] = defaultdict(list)
    spares = []
    # Where a server has merged our message with one that was there, that one keeps its place.
    for trace in sorted(known, key=lambda trace: trace.run is not None):
        if trace.spare:
            spares.append(trace)
        else:
            is_there = trace.key in listed.get(trace.folder, ())
            (present if is_there else lost)[trace.fingerprint].append(trace)
    # Expected arrivals claim their traces first, lest an identical message pass for moved.
    for explains in (_expected, _moved_by_user):
        unexplained = []
        for arrival in arrivals:
            for trace in lost[arrival.fingerprint]:
                just_left = not trace.missing_since or trace.bound_for
                if (just_left or same_time(trace, arrival)) and explains(trace, arrival):
                    trace.folder, trace.key = arrival.folder, arrival.key
                    trace.arrived = arrival.arrived
                    lost[arrival.fingerprint].remove(trace)
                    present[arrival.fingerprint].append(trace)
                    break
            else:
                unexplained.append(arrival)
        arrivals = unexplained
    traces = [trace for twins in present.values() for trace in twins]
    for arrival in arrivals:
        twins = [t for t in present.get(arrival.fingerprint, ()) if t.folder != arrival.folder]
        original = next((twin for twin in twins if same_time(twin, arrival)), None)
        if ours := next((twin for twin in twins if twin.bound_for == arrival.folder), None):
            spares.append(ours.land_as_copy(arrival.folder, arrival.key or ""))
        elif original and original.folder in junk:
            continue  # Half of a client's move, it seems. It is left alone until that is done.
        else:
            if original:
                arrival.settle(original.folder)
            traces.append(arrival)
    for trace in traces:
        trace.bound_for = trace.missing_since = None
    for trace in (trace for twins in lost.values() for trace in twins):
        trace.missing_since = trace.missing_since or now
        if now - trace.missing_since < MEMORY_SECONDS:
            traces.append(trace)
    return traces + spares


def credit_unseen(new: list[Trace], unseen: Mapping[str, int], inbox: str) -> None:
    """Take new mail for moved, where as many messages have just passed unseen through a folder."""
    sources = [folder for folder, count in unseen.items() if count > 0]
    if len(sources) != 1:  # Some servers skip UIDs, and then every folder with new mail has a gap.
        return
    (source,) = sources
    if source == inbox:
        elsewhere = sorted((t for t in new if t.folder != inbox), key=lambda t: t.arrived)
        for trace in elsewhere[-unseen[inbox] :]:
            trace.settle(inbox)
    else:
        rescued = [trace for trace in new if trace.folder == inbox]
        for trace in rescued:  # If it is unclear which one it was, all stay and none teaches.
            trace.settle(source if len(rescued) <= unseen[source] else None)


def _expected(trace: Trace, arrival: Trace) -> bool:
    """We moved it there, or it has only got a new key."""
    if arrival.folder != (trace.bound_for or trace.folder):
        return False
    if trace.bound_for:
        trace.land(trace.bound_for)
    return True


def _moved_by_user(trace: Trace, arrival: Trace) -> bool:
    trace.settle(trace.moved_from or trace.folder)
    trace.bound_for = trace.undecided = None
    return True
