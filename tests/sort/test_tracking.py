"""The states that only a crash or a race leaves behind."""

from textdwv.delivery.sort.journal import Trace
from textdwv.delivery.sort.tracking import MEMORY_SECONDS, follow


def look(known, *arrivals, still=(), now=100):
    listed = {}
    for trace in (*still, *arrivals):
        listed.setdefault(trace.folder, set()).add(trace.key)
    return follow(known, listed, list(arrivals), {"Junk"}, now)


def test_an_unconfirmed_move_that_happened_is_ours():
    begun = Trace("INBOX", "1", "a", 0, bound_for="Junk", run=1)
    (trace,) = look([begun], Trace("Junk", "9", "a", 0))
    assert (trace.folder, trace.run, trace.moved_from, trace.settled) == ("Junk", 1, None, False)


def test_an_unconfirmed_move_that_came_back_is_not_repeated():
    (trace,) = look([Trace("INBOX", "1", "a", 0, bound_for="Junk")], Trace("INBOX", "2", "a", 0))
    assert trace.settled and trace.moved_from == "INBOX"


def test_a_move_that_left_both_copies_is_finished_and_not_learned():
    begun = Trace("INBOX", "1", "a", 0, bound_for="Junk")
    copy, original = look([begun], Trace("Junk", "9", "a", 0), still=[begun])
    assert (original.folder, original.key, original.spare) == ("INBOX", "1", True)
    assert (copy.folder, copy.key, copy.moved_from) == ("Junk", "9", None)


def test_identical_messages_renumbered_in_two_folders_have_not_swapped():
    known = [Trace("INBOX", "1", "a", 0), Trace("Junk", "1", "a", 0)]
    traces = look(known, Trace("Junk", "2", "a", 0), Trace("INBOX", "2", "a", 0))
    assert [trace.moved_from for trace in traces] == [None, None]


def test_mail_back_from_the_trash_is_known_by_its_time_of_arrival():
    def vanished():
        return look([Trace("Junk", "1", "a", 5)])

    assert look(vanished(), Trace("INBOX", "2", "a", 5))[0].moved_from == "Junk"
    assert look(vanished(), Trace("INBOX", "2", "a", 6))[0].moved_from is None
    assert look(vanished(), now=100 + MEMORY_SECONDS) == []
