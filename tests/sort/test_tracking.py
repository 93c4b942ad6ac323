"""The states that only a crash or a race leaves behind."""

from textdwv.delivery.sort.journal import Entry
from textdwv.delivery.sort.tracking import MEMORY_SECONDS, follow


def look(known, *arrivals, still=(), now=100):
    listed = {}
    for entry in (*still, *arrivals):
        listed.setdefault(entry.folder, set()).add(entry.key)
    return follow(known, listed, list(arrivals), {"Junk"}, now)


def test_an_unconfirmed_move_that_happened_is_ours():
    begun = Entry("INBOX", "1", "a", 0, bound_for="Junk", run=1)
    (entry,) = look([begun], Entry("Junk", "9", "a", 0))
    assert (entry.folder, entry.run, entry.moved_from, entry.settled) == ("Junk", 1, None, False)


def test_an_unconfirmed_move_that_came_back_is_not_repeated():
    (entry,) = look([Entry("INBOX", "1", "a", 0, bound_for="Junk")], Entry("INBOX", "2", "a", 0))
    assert entry.settled and entry.moved_from == "INBOX"


def test_a_move_that_left_both_copies_is_neither_repeated_nor_learned():
    begun = Entry("INBOX", "1", "a", 0, bound_for="Junk")
    original, copy = look([begun], Entry("Junk", "9", "a", 0), still=[begun])
    assert original.settled and not copy.moved_from


def test_identical_messages_renumbered_in_two_folders_have_not_swapped():
    known = [Entry("INBOX", "1", "a", 0), Entry("Junk", "1", "a", 0)]
    entries = look(known, Entry("Junk", "2", "a", 0), Entry("INBOX", "2", "a", 0))
    assert [entry.moved_from for entry in entries] == [None, None]


def test_mail_back_from_the_trash_is_known_by_its_time_of_arrival():
    def vanished():
        return look([Entry("Junk", "1", "a", 5)])

    assert look(vanished(), Entry("INBOX", "2", "a", 5))[0].moved_from == "Junk"
    assert look(vanished(), Entry("INBOX", "2", "a", 6))[0].moved_from is None
    assert look(vanished(), now=100 + MEMORY_SECONDS) == []
