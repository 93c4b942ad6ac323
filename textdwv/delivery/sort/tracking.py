"""Tell from two scans of a mailbox which mail is new, which we moved and which the user did."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from textdwv.delivery.sort.folders import FolderMap
from textdwv.delivery.sort.journal import Record
from textdwv.labels import SPAM

MEMORY_SECONDS = 30 * 86400  # For mail that has vanished, since it may come back from the trash.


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
        return True

    present: dict[str, list[Record]] = defaultdict(list)
    lost: dict[str, list[Record]] = defaultdict(list)
    leftovers = []
    # Where a server has merged our message with one that was there, that one keeps its place.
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
