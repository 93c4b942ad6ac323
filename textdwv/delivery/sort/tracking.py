"""Tell from two looks at a mailbox which mail is new, which we moved and which the user did."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from textdwv.delivery.sort.journal import Entry

MEMORY_SECONDS = 30 * 86400  # For mail that has vanished, since it may come back from the trash.


def follow(
    known: Iterable[Entry],
    listed: Mapping[str, Collection[str]],
    arrivals: list[Entry],
    junk: Collection[str],
    now: int,
) -> list[Entry]:
    """Return the entries, brought up to date.

    ``listed`` holds the keys now in each folder, and ``arrivals`` an entry for each new key.
    """
    present: dict[str, list[Entry]] = defaultdict(list)
    lost: dict[str, list[Entry]] = defaultdict(list)
    for entry in known:
        is_there = entry.key in listed.get(entry.folder, ())
        (present if is_there else lost)[entry.fingerprint].append(entry)
    # Expected arrivals claim their entries first, lest an identical message pass for moved.
    for explain in (_expected, _moved_by_user):
        unexplained = []
        for arrival in arrivals:
            if explained := _claim(lost[arrival.fingerprint], arrival, explain):
                present[arrival.fingerprint].append(explained)
            else:
                unexplained.append(arrival)
        arrivals = unexplained
    entries = [entry for twins in present.values() for entry in twins]
    for arrival in arrivals:
        twins = (e for e in present.get(arrival.fingerprint, ()) if e.folder != arrival.folder)
        original = next((twin for twin in twins if twin.arrived == arrival.arrived), None)
        if original and original.bound_for == arrival.folder:
            # The server stopped halfway through our move. Another try would make a third copy.
            original.settled = True
        elif original and original.folder in junk:
            continue  # Half of a client's move, it seems. It is left alone until that is done.
        elif original:
            arrival.settled, arrival.moved_from = True, original.folder
        entries.append(arrival)
    for entry in entries:
        entry.bound_for = entry.missing_since = None
    for entry in (entry for twins in lost.values() for entry in twins):
        entry.missing_since = entry.missing_since or now
        if now - entry.missing_since < MEMORY_SECONDS:
            entries.append(entry)
    return entries


def _claim(
    lost: list[Entry], arrival: Entry, explain: Callable[[Entry, Entry], Entry | None]
) -> Entry | None:
    for entry in lost:
        # After a longer absence, another time of arrival means another delivery.
        if (not entry.missing_since or entry.arrived == arrival.arrived) and (
            explained := explain(entry, arrival)
        ):
            lost.remove(entry)
            return explained
    return None


def _expected(entry: Entry, arrival: Entry) -> Entry | None:
    """We moved it there, or it has only got a new key."""
    if arrival.folder != (entry.bound_for or entry.folder):
        return None
    if entry.bound_for:
        entry.land(entry.bound_for)
    return replace(entry, key=arrival.key, arrived=arrival.arrived)


def _moved_by_user(entry: Entry, arrival: Entry) -> Entry:
    return replace(arrival, settled=True, moved_from=entry.moved_from or entry.folder)
