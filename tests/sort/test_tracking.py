"""The states that only a crash or a race leaves behind."""

from textdwv.delivery.sort.journal import Record
from textdwv.delivery.sort.tracking import MEMORY_SECONDS, FolderMap, follow

FOLDERS = FolderMap("INBOX", {"INBOX": "ham", "Junk": "spam"}, {"spam": "Junk"}, [], {})


def look(known, *arrivals, still=(), now=100):
    listed = {"INBOX": set(), "Junk": set()}
    for record in (*still, *arrivals):
        listed.setdefault(record.folder, set()).add(record.key)
    return follow(known, listed, list(arrivals), FOLDERS, now)


def test_an_unconfirmed_move_that_happened_is_ours():
    begun = Record("INBOX", "1", "a", 0, moving_to="Junk", run=1)
    (record,) = look([begun], Record("Junk", "9", "a", 0))
    assert (record.folder, record.run, record.moved_from, record.settled) == (
        "Junk",
        1,
        None,
        False,
    )


def test_an_unconfirmed_move_that_came_back_is_not_repeated():
    (record,) = look([Record("INBOX", "1", "a", 0, moving_to="Junk")], Record("INBOX", "2", "a", 0))
    assert record.settled and record.moved_from == "INBOX"


def test_a_move_that_left_both_copies_is_finished_and_not_learned():
    begun = Record("INBOX", "1", "a", 0, moving_to="Junk")
    copy, original = look([begun], Record("Junk", "9", "a", 0), still=[begun])
    assert (original.folder, original.key, original.leftover) == ("INBOX", "1", True)
    assert (copy.folder, copy.key, copy.moved_from) == ("Junk", "9", None)


def test_identical_messages_renumbered_in_two_folders_have_not_swapped():
    known = [Record("INBOX", "1", "a", 0), Record("Junk", "1", "a", 0)]
    records = look(known, Record("Junk", "2", "a", 0), Record("INBOX", "2", "a", 0))
    assert [record.moved_from for record in records] == [None, None]


def test_mail_back_from_the_trash_is_known_by_its_time_of_arrival():
    def vanished():
        return look([Record("Junk", "1", "a", 5)])

    assert look(vanished(), Record("INBOX", "2", "a", 5))[0].moved_from == "Junk"
    assert look(vanished(), Record("INBOX", "2", "a", 6))[0].moved_from is None
    assert look(vanished(), now=100 + MEMORY_SECONDS) == []
