import signal
import sys

import pytest


@pytest.fixture
def watch(start, model):
    def begin(user, *options):
        watcher = start("sort", user.name, "--apply", "--watch", *options)
        assert "Moved nothing" in watcher.stderr.readline()
        return watcher

    return begin


def test_watch_sorts_learns_and_excludes_another_sort(user, start, cli, mail, until, taught):
    watcher = start("sort", user.name, "--apply", "--watch")
    assert "Moved nothing" in watcher.stderr.readline()
    user.add("INBOX", message := mail("spam", "new"))
    assert "Moved 1 to Junk" in watcher.stderr.readline()
    user.move("new", "Junk", "INBOX")
    until(lambda: taught(message) == "ham", 60)
    assert "Another sort" in cli("sort", user.name, "--apply", check=False).stderr
    assert user.where("new") == ["INBOX"]


def test_watch_reconnects(imap_user, start, mail, model, until):
    user = imap_user()
    user.create("Junk")
    watcher = start("sort", user.name, "--apply", "--watch")
    assert "Moved nothing" in watcher.stderr.readline()
    user.server.doveadm("kick", "ann")
    user = imap_user()
    user.add("INBOX", mail("spam", "new"))
    until(lambda: user.where("new") == ["Junk"], 60)
    assert "Trying again" in watcher.stderr.readline()


def test_undo_works_beside_a_watch(user, watch, sort, mail, taught):
    watcher = watch(user)
    user.add("INBOX", message := mail("spam", "returned"))
    assert "Moved 1 to Junk" in watcher.stderr.readline()
    assert sort(user, "--undo") == [("move", "returned", "INBOX")]
    user.add("INBOX", mail("spam", "later"))
    assert watcher.stderr.readline() == "Moved 1 to Junk.\n"
    assert (user.where("returned"), user.where("later")) == (["INBOX"], ["Junk"])
    assert taught(message) is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
@pytest.mark.parametrize(
    ("kind", "source", "target", "lesson"),
    [("ham", "INBOX", "Junk", "spam"), ("spam", "Junk", "INBOX", "ham")],
)
def test_a_move_made_before_any_look_is_learned(
    user, watch, mail, taught, kind, source, target, lesson
):
    watcher = watch(user)
    watcher.send_signal(signal.SIGSTOP)
    user.add(source, message := mail(kind, "quick"))
    user.move("quick", source, target)
    watcher.send_signal(signal.SIGCONT)
    assert f"learned 1 as {lesson}" in watcher.stderr.readline()
    assert taught(message) == lesson and user.where("quick") == [target]


def test_mail_delivered_to_two_folders_at_once_is_no_move(user, watch, mail, taught):
    watcher = watch(user)
    watcher.send_signal(signal.SIGSTOP)
    user.add("Junk", filtered := mail("ham"))
    user.add("INBOX", spam := mail("spam"))
    watcher.send_signal(signal.SIGCONT)
    assert watcher.stderr.readline() == "Moved 1 to Junk.\n"
    assert (taught(filtered), taught(spam)) == (None, None)


def test_a_keyword_wakes_a_watch(imap_user, watch, mail):
    user = imap_user()
    user.add("INBOX", mail("ham", "pest"), ["\\Seen"])
    watcher = watch(user)
    user.flag("pest", "INBOX", "$Junk")
    assert "learned 1 as spam" in watcher.stderr.readline()
