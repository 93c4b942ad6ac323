"""No message is lost or doubled, whatever the server lacks and wherever a run is killed."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from tests.mail_fixtures import forked, revision
from tests.mail_users import FAILED
from textdwv.delivery.sort.journal import Journal
from textdwv.delivery.sort.maildir import Maildir

NO_MOVE = "imap_capability = IMAP4rev1 UIDPLUS NAMESPACE\n"

# Makes textdwv kill itself at the nth call, or return, that changes a mailbox or a file.
DYING = """
from textdwv.delivery.sort.journal import Journal
def tick():
    global left
    left -= 1
    if left < 0: os.kill(os.getpid(), 9)
def watched(function):
    return lambda *given, **named: (tick(), function(*given, **named), tick())[1]
commands = "move", "copy", "delete_messages", "uid_expunge"
imap = [(IMAPClient, name) for name in commands]
for owner, name in (os, "rename"), (Journal, "save"), *imap:
    setattr(owner, name, watched(getattr(owner, name)))
"""


def patched(statements, *arguments):
    return forked(["sort", *arguments], patch=statements)


def test_without_move_only_the_copied_original_is_expunged(imap_user, sort, mail):
    user = imap_user(NO_MOVE)
    user.create("Receipts")
    user.add("INBOX", mail("ham", "deleted by the user"), ["\\Deleted"])
    user.add("INBOX", spam := mail("spam", "spam"))
    user.add("INBOX", receipt := mail("Receipts", "receipt"), ["\\Seen", "todo"])
    before = user.contents()["INBOX"]
    assert sort(user, "--apply") == [("move", "receipt", "Receipts"), ("move", "spam", "Junk")]
    after = user.contents()
    assert (after["Junk"], after["Receipts"]) == ([(spam, set())], [(receipt, {"\\Seen", "todo"})])
    assert len(after["INBOX"]) == 1
    assert len(sort(user, "--undo")) == 2
    assert user.contents() == {"INBOX": before, "Junk": [], "Receipts": []}
    assert sort(user, "--apply") == []


def test_without_uidplus_the_original_is_only_marked(imap_user, sort, mail):
    user = imap_user("imap_capability = IMAP4rev1\n")
    user.add("INBOX", spam := mail("spam"))
    assert len(sort(user, "--apply")) == 1
    assert sort(user, "--apply") == []
    assert user.contents() == {"INBOX": [(spam, {"\\Deleted"})], "Junk": [(spam, set())]}


def test_an_original_stays_if_its_copy_does_not_show(imap_user, sort, mail):
    user = imap_user(NO_MOVE)
    user.add("INBOX", mail("spam", "spam"))
    result = patched("IMAPClient.copy = lambda *given: None", user.name, "--apply")
    assert "Found no true copy in Junk" in result.stderr
    assert sort(user, "--apply") == [] and user.where("spam") == ["INBOX"]


def test_an_original_that_was_starred_after_a_crash_stays(imap_user, sort, mail):
    user = imap_user(NO_MOVE)
    user.add("INBOX", mail("spam", "spam"))
    patched("IMAPClient.delete_messages = lambda *a, **k: os._exit(9)", user.name, "--apply")
    user.flag("spam", "INBOX", "\\Flagged")
    assert sort(user, "--apply") == [] and user.where("spam") == ["INBOX", "Junk"]


def test_a_full_account_is_named_and_loses_nothing(imap_user, cli, model, mail):
    quota = "mail_plugins = quota\nplugin {\n quota = maildir\n quota_rule = *:messages=1\n}\n"
    user = imap_user(NO_MOVE + quota)
    user.add("INBOX", mail("spam", "spam"))
    assert "The account is full" in cli("sort", user.name, "--apply", check=False).stderr
    assert user.where("spam") == ["INBOX"]


@pytest.mark.parametrize("folder", ["INBOX", "Junk"])
def test_a_folder_that_may_only_be_read_is_named(dovecot, imap_user, cli, model, mail, folder):
    (acl := dovecot.root / "acl").touch()
    user = imap_user(
        f"protocol imap {{\n mail_plugins = acl\n}}\nplugin {{\n acl = vfile:{acl}\n}}\n"
    )
    user.create("Junk")
    user.add("INBOX", mail("spam", "spam"))
    acl.write_text(f"{folder} user=ann lr\n")
    states = []
    for _ in range(3):
        error = cli("sort", user.name, "--apply", check=False).stderr
        assert folder in error and "the right to change" in error
        (journal := Journal(user.name, writable=False)).refresh()
        states.append(journal.records[0].before)
    assert user.where("spam") == ["INBOX"] and states[1] == states[2]


def test_the_lock_of_a_killed_run_is_broken(maildir_user, sort, mail):
    maildir_user.add("INBOX", FAILED + mail("spam", "warned"))
    (lock := maildir_user.root / "dovecot-uidlist.lock").touch()
    os.utime(lock, (time.time() - 180,) * 2)
    assert sort(maildir_user, "--apply") == [("move", "warned", "Junk")] and not lock.exists()


def test_undo_where_the_server_merges_a_message_with_its_twin(imap_user, sort, mail, taught):
    """Gmail's folders are labels, so a move to one that the message has only drops the inbox."""
    user = imap_user()
    user.create("Receipts")
    messages = [mail("Receipts", f"r{number}") for number in range(3)]
    for message in messages:
        user.add("INBOX", message)
    user.copy("r0", "INBOX", "Receipts")
    user.copy("r1", "INBOX", "Receipts")
    before = user.contents()
    merging = """
move = IMAPClient.move
def merge(client, uids, target):
    move(client, uids[2:], target)
    client.delete_messages(uids[:2])
    client.uid_expunge(uids[:2])
IMAPClient.move = merge
"""
    assert "Moved 3 to Receipts" in patched(merging, user.name, "--apply").stderr
    assert user.contents() == {"INBOX": [], "Receipts": before["INBOX"]}
    assert sort(user, "--undo") == [("move", f"r{number}", "INBOX") for number in range(3)]
    assert user.contents() == before
    assert sort(user, "--apply") == [] and not any(map(taught, messages))


def test_undo_names_what_it_cannot_return(user, sort, cli, mail):
    user.add("INBOX", mail("spam", "binned"))
    user.add("INBOX", mail("spam", "there"))
    sort(user, "--apply")
    user.move("binned", "Junk", "Trash")
    lines = cli("sort", user.name, "--undo").stderr.splitlines()
    assert lines[0].startswith("Cannot return the message of 20") and "from Junk" in lines[0]
    assert lines[1:] == ["Moved 1 to INBOX."]


@pytest.mark.slow
def test_killed_at_every_step(user, sort, mail, model):
    kill_at_every_step(user, sort, mail, model, at_least=10)


@pytest.mark.slow
def test_killed_at_every_step_without_move(imap_user, sort, mail, model):
    user = imap_user(NO_MOVE)
    user.create("Junk", "Receipts")
    user.add("INBOX", mail("spam", "deleted by the user"), ["\\Deleted"])
    kill_at_every_step(user, sort, mail, model, at_least=20)
    assert user.where("deleted by the user") == ["INBOX"]


def kill_at_every_step(user, sort, mail, model, at_least):
    before = revision(model)
    for step in range(99):
        user.add("INBOX", mail("spam", f"spam {step}"))
        user.add("INBOX", mail("Receipts", f"receipt {step}"))
        result = patched(f"left = {step}{DYING}", user.name, "--apply")
        assert result.returncode in (0, -signal.SIGKILL), result.stderr
        sort(user, "--apply")
        assert user.where(f"spam {step}") == ["Junk"]
        assert user.where(f"receipt {step}") == ["Receipts"]
        if result.returncode == 0:
            break
    assert step > at_least and revision(model) == before


@pytest.mark.slow
@pytest.mark.parametrize("settings", ["", NO_MOVE], ids=["move", "copy"])
def test_killed_at_random_over_imap(imap_user, sort, mail, model, settings):
    user, chance, before = imap_user(settings), random.Random(0), revision(model)
    user.create("Junk", "Receipts")
    sort(user, "--apply")
    journal, statuses = min(Path(os.environ["XDG_DATA_HOME"]).glob("textdwv/sort/*")), []
    sent = {"spam": [], "ham": [], "Receipts": []}

    def kill(pid):
        """Every run writes the journal. This strikes soon after it first has."""
        end = time.monotonic() + 30
        while journal.stat().st_mtime_ns == written and time.monotonic() < end:
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.25) ** 2)
        os.kill(pid, signal.SIGKILL)

    for _ in range(20 if settings else 8):
        for kind in list(sent) * 5:
            sent[kind].append(mail(kind))
            user.add("INBOX", sent[kind][-1])
        written = journal.stat().st_mtime_ns
        statuses.append(forked(["sort", user.name, "--apply"], meanwhile=kill).returncode)
    assert {-signal.SIGKILL} <= set(statuses) <= {-signal.SIGKILL, 0}
    sort(user, "--apply")
    found = list(map(user.contents().get, ("Junk", "INBOX", "Receipts")))
    assert found == [[(message, set()) for message in sorted(some)] for some in sent.values()]
    assert revision(model) == before


def test_a_flag_replaces_no_file_of_the_same_name(maildir_user, mail):
    mailbox, names = Maildir(maildir_user.name), ["1.host:2,", "1.host:2,F"]
    mailbox.folders()
    (maildir_user.root / "cur" / names[0]).write_bytes(mail("ham"))
    mailbox.listing("INBOX")
    (maildir_user.root / "cur" / names[1]).write_bytes(mail("ham"))
    before = maildir_user.contents()
    mailbox.set_flag("INBOX", ["1.host"], "\\Flagged", True)
    assert maildir_user.contents() == before
