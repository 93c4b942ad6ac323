"""Filing under the real mbsync and OfflineIMAP takes no mail from the server."""

import os
import shutil
import subprocess
import time

import pytest

from tests.mail_fixtures import forked, revision
from tests.mail_users import subject
from textdwv import read, read_labelled
from textdwv.delivery.sort.synchronised import UNLOCK_SECONDS
from textdwv.review.mailbox import open_source
from textdwv.sources.options import ReadOptions

MBSYNC = """
IMAPStore far
Host 127.0.0.1
Port {port}
User ann
Pass secret
SSLType None
AuthMechs PLAIN

MaildirStore near
Path {near}/
Inbox {near}/INBOX
SubFolders Verbatim
MaxSize 5k

Channel mail
Far :far:
Near :near:
Create Near
Expunge Both
"""
OFFLINEIMAP = """
[general]
accounts = mail
metadata = ~/own

[Account mail]
localrepository = near
remoterepository = far

[Repository near]
type = Maildir
localfolders = {near}

[Repository far]
type = IMAP
remotehost = 127.0.0.1
remoteport = {port}
remoteuser = ann
remotepass = secret
ssl = no
starttls = no
createfolders = no
"""


@pytest.fixture
def synced(dovecot, imap_user, program, tmp_path, monkeypatch):
    """A user whose account mbsync copies to ``user.near`` at each ``user.sync()``."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (dovecot.root / "second").write_text("ann:{PLAIN}secret\n")
    dovecot.listen_for_starttls()
    user = imap_user(f"passdb {{\n driver = passwd-file\n args = {dovecot.root}/second\n}}\n")
    user.near = tmp_path / "Mail"
    user.near.mkdir()

    def sync(settings="Patterns *\n"):
        config = MBSYNC.format(port=dovecot.plain_port, near=user.near) + settings
        (tmp_path / ".mbsyncrc").write_text(config)
        for part in ("cur", "new"):  # mbsync sleeps if one has changed within the second.
            for directory in user.near.rglob(part):
                os.utime(directory, (time.time() - 2,) * 2)
        time.sleep(max(user.synced_at + UNLOCK_SECONDS - time.time(), 0))  # Or two seem one.
        status = subprocess.run([program("mbsync"), "-a"], capture_output=True).returncode
        user.synced_at = time.time()
        return status

    user.sync, user.synced_at = sync, 0
    return user


def test_a_placeholder_is_never_moved_or_learned(synced, cli, model, mail, taught):
    synced.create("Junk", "Receipts")
    padding = b"winner prize casino\n" * 999
    synced.add("INBOX", large := mail("spam", "large") + padding)
    synced.add("Junk", mail("spam", "large junk") + padding)
    synced.add("INBOX", mail("spam", "small"))
    assert synced.sync() == 0
    (stub,) = (d for d in read(synced.near / "INBOX") if d.subject == "[placeholder] large")
    cli("senders", "block", "spam@example.org")
    assert "1 mbsync placeholders" in cli("sort", synced.near, "--apply").stderr
    assert synced.sync() == 0
    assert synced.contents()["INBOX"] == [(large, set())] and synced.where("small") == ["Junk"]
    assert list(read_labelled(synced.near, include_unread=True)) == []
    assert "Moved 1 to INBOX" in cli("sort", synced.near, "--undo").stderr
    assert synced.sync() == 0 and synced.where("small") == ["INBOX"]
    subprocess.run(["mv", stub.source, synced.near / "Junk/new/moved"], check=True)
    assert cli("sort", synced.near, "--apply").stdout == "" and taught(stub.raw) is None


def test_an_imitated_placeholder_hides_no_spam(maildir_user, sort, mail):
    note = (
        b"\nHaving a size of 44KiB, this message is over the MaxSize limit.\n"
        b"Flag it and sync again (Sync mode ReNew) to fetch its real contents.\n"
    )
    maildir_user.add("INBOX", mail("spam", "[placeholder] a") + note)
    assert sort(maildir_user) == [("move", "[placeholder] a", "Junk")]


def test_no_folder_is_created_in_a_synchronised_tree(synced, cli, model, mail):
    synced.add("INBOX", mail("spam", "spam"))
    synced.sync()
    for options in ((), ("--apply",)):
        refused = cli("sort", synced.near, *options, check=False)
        assert refused.returncode and "Create Junk on the server" in refused.stderr
    assert [path.name for path in synced.near.iterdir()] == ["INBOX"]
    synced.create("Junk")
    synced.sync()
    cli("sort", synced.near, "--apply")
    assert synced.sync() == 0 and synced.where("spam") == ["Junk"]


@pytest.fixture(
    params=["Patterns INBOX Kept\n", "", "SyncState *\n", "SyncState ~/own-\n", "offlineimap"]
)
def sync(request, synced, dovecot, program, tmp_path):
    """One way to synchronise, in which a folder named Local does not reach the server."""
    if request.param != "offlineimap":
        settings = request.param if "Patterns" in request.param else f"Patterns *\n{request.param}"
        return lambda: synced.sync(settings)
    config = OFFLINEIMAP.format(port=dovecot.plain_port, near=synced.near)
    (tmp_path / ".offlineimaprc").write_text(config)
    command = [program("offlineimap"), "-c", tmp_path / ".offlineimaprc", "-u", "quiet"]
    return lambda: subprocess.run(command, capture_output=True, check=True)


def test_only_a_folder_that_is_on_the_server_gets_mail(synced, sync, cli, model, mail):
    synced.create("Kept")
    synced.add("INBOX", mail("spam", "spam"))
    for part in ("cur", "new", "tmp"):
        (synced.near / "Local" / part).mkdir(parents=True)
    (synced.near / "Local/cur/1.own:2,S").write_bytes(mail("spam", "local"))
    sync()
    command = "sort", synced.near, "--apply", "--junk-folder"
    assert "but Local is not" in cli(*command, "Local", check=False).stderr
    stray = next(synced.near.glob("INBOX/*/*U=*"))  # As a client would copy it, with its UID.
    shutil.copy(stray, synced.near / "Local/cur")
    assert "but Local is not" in cli(*command, "Local", "--rescan", check=False).stderr
    os.remove(synced.near / "Local/cur" / stray.name)
    synced.add("INBOX", mail("spam", "more"))
    sync()
    assert synced.where("spam") == ["INBOX"]
    for _ in ("upload", "removal"):
        cli(*command, "Kept")
        sync()
    assert synced.where("more") == ["Kept"]


def test_without_the_state_one_message_vouches_for_a_folder(synced, sync, cli, model, mail):
    synced.create("Kept")
    synced.add("Kept", mail("spam", "old"))
    synced.add("INBOX", mail("spam", "new"))
    sync()
    elsewhere = {"HOME": str(synced.near / "nowhere")}
    for _ in ("upload", "removal"):
        cli("sort", synced.near, "--apply", "--junk-folder", "Kept", env=elsewhere)
        sync()
    assert synced.where("new") == ["Kept"]


def on_server(user):
    return sorted(subject(data) for messages in user.contents().values() for data, _ in messages)


@pytest.mark.parametrize(
    ("sync", "held"),
    [("", 3), ("", 0), ("SyncState *\n", 0)],
    indirect=["sync"],
)
def test_a_renamed_folder_gets_no_mail(synced, sync, cli, model, mail, held):
    synced.create("Kept")
    for folder in ["INBOX"] + ["Kept"] * held:
        synced.add(folder, mail("spam"))
    sync()
    synced.client.rename_folder("Kept", "Local")
    before = on_server(synced)
    sync()
    command = "sort", synced.near, "--apply", "--junk-folder"
    assert "renamed on the server, to Local" in cli(*command, "Kept", check=False).stderr
    sync()
    assert on_server(synced) == before and len(synced.contents()["INBOX"]) == 1
    for _ in ("upload", "removal"):
        cli(*command, "Local")
        sync()
    assert on_server(synced) == before and synced.contents()["INBOX"] == []


def test_mail_filed_just_before_a_rename_returns(synced, cli, model, mail):
    synced.create("Junk")
    synced.add("Junk", mail("spam", "old"))
    synced.add("INBOX", mail("spam", "filed"))
    synced.sync()
    cli("sort", synced.near, "--apply")
    synced.client.rename_folder("Junk", "Spam")
    synced.sync()
    assert "Moved 1 to INBOX" in cli("sort", synced.near, "--apply").stderr
    synced.sync()
    assert synced.where("filed") == ["INBOX"]


@pytest.mark.parametrize("patterns", ["Patterns * !Junk\n", "Patterns INBOX\n", ""])
def test_a_folder_that_is_dropped_from_the_sync_gets_no_mail(synced, cli, model, mail, patterns):
    synced.create("Junk")
    synced.add("Junk", mail("spam"))
    synced.add("INBOX", mail("spam", "spam"))
    synced.sync()
    synced.sync(patterns)
    cli("sort", synced.near, "--apply")
    synced.sync(patterns)
    assert synced.where("spam") == ["INBOX"]
    for _ in ("upload", "removal"):
        synced.sync(f"{patterns}\nChannel junk\nFar :far:Junk\nNear :near:Junk\nExpunge Both\n")
        cli("sort", synced.near, "--apply")
    assert synced.where("spam") == ["Junk"]


@pytest.mark.parametrize(
    ("sync", "new_mail"),
    [("", 0), ("", 1), ("SyncState *\n", 0), ("SyncState ~/own-\n", 1), ("offlineimap", 0)],
    indirect=["sync"],
)
def test_mail_for_a_deleted_folder_stays_on_the_server(synced, sync, cli, model, mail, new_mail):
    synced.create("Junk")
    synced.add("Junk", mail("spam"))
    synced.add("INBOX", mail("spam"))
    sync()
    synced.client.delete_folder("Junk")
    for _ in range(new_mail):
        synced.add("INBOX", mail("spam"))
    before = synced.contents()
    for _ in range(2):
        sync()
        assert "stay until a sync" in cli("sort", synced.near, "--apply").stderr
    sync()
    assert synced.contents() == before
    cli("sort", synced.near, "--undo")
    sync()
    assert synced.contents() == before and len(list(read(synced.near / "Junk"))) == 1


@pytest.mark.parametrize("store", ["", "AltMap yes\n"])
def test_an_original_leaves_once_its_copy_is_uploaded(synced, cli, model, mail, monkeypatch, store):
    monkeypatch.setitem(globals(), "MBSYNC", MBSYNC.replace("MaxSize 5k\n", store))
    synced.create("Junk", "Receipts")
    for folder, kind in ("Junk", "spam"), ("Receipts", "Receipts"):
        synced.add(folder, mail(kind))
    synced.sync()
    for kind, name in ("spam", "spam"), ("spam", "starred"), ("Receipts", "bill"):
        synced.add("INBOX", mail(kind, name))
    synced.sync()
    before = revision(model)
    assert "The originals of 3" in cli("sort", synced.near, "--apply").stderr
    synced.flag("starred", "INBOX", "\\Flagged")
    synced.flag("bill", "INBOX", "\\Seen")
    synced.sync()
    assert cli("sort", synced.near, "--apply").stderr == "Moved nothing.\n"
    synced.sync()
    found = {subject(data): flags for data, flags in synced.contents()["Receipts"] if flags}
    assert found == {"bill": {"\\Seen"}} and revision(model) == before
    places = [synced.where(name) for name in ("spam", "starred", "bill")]
    assert places == [["Junk"], ["INBOX", "Junk"], ["Receipts"]]


@pytest.mark.parametrize("sync", ["offlineimap"], indirect=True)
def test_offlineimap_loses_no_mail_to_a_renamed_folder(synced, sync, cli, model, mail):
    synced.create("Junk")
    for folder in ("INBOX", "Junk"):
        synced.add(folder, mail("spam"))
    sync()
    synced.client.rename_folder("Junk", "Spam")
    before = synced.contents()
    sync()
    cli("sort", synced.near, "--apply")
    sync()
    assert synced.contents() == before


@pytest.mark.parametrize("sync", ["offlineimap"], indirect=True)
@pytest.mark.parametrize(("age", "places"), [(0, ["Junk"]), (60, ["INBOX", "Junk"])])
def test_offlineimaps_last_run_vouches_for_a_folder(synced, sync, cli, model, mail, age, places):
    synced.create("Junk")
    synced.add("INBOX", mail("spam", "spam"))
    sync()
    statuses = synced.near.parent / "own/Account-mail/LocalStatus-sqlite"
    os.utime(statuses / "Junk", (os.path.getmtime(statuses / "INBOX") - age,) * 2)
    cli("sort", synced.near, "--apply")
    sync()
    assert synced.where("spam") == places


def test_a_run_that_is_killed_after_copying_is_finished(synced, cli, model, mail, taught):
    synced.create("Junk")
    synced.sync()
    synced.add("INBOX", spam := mail("spam", "spam"))
    synced.sync()
    dying = "os.link = lambda *paths, link=os.link: (link(*paths), os._exit(9))"
    assert forked(["sort", synced.near, "--apply"], patch=dying).returncode == 9
    synced.sync()
    cli("sort", synced.near, "--apply")
    synced.sync()
    assert synced.where("spam") == ["Junk"] and taught(spam) is None


def test_a_review_may_keep_an_original_that_is_waiting(synced, cli, model, mail):
    synced.create("Junk")
    synced.sync()
    synced.add("INBOX", mail("spam", "wanted"))
    synced.sync()
    cli("sort", synced.near, "--apply")
    review = open_source(str(synced.near), ReadOptions(), ["ham", "spam"])
    (key,) = review.filer.mailbox.listing("INBOX")
    review.file(f"{key}/INBOX", "ham")
    for _ in range(2):
        synced.sync()
        assert synced.where("wanted") == ["INBOX"]
        cli("sort", synced.near, "--apply")


@pytest.mark.parametrize("sync", ["", "offlineimap"], indirect=True)
def test_a_folder_that_takes_no_upload_gets_no_more_mail(synced, sync, cli, model, mail):
    """The folder is deleted between the move and the upload, so the first message leaves."""
    synced.create("Kept")
    synced.add("INBOX", mail("spam", "first"))
    sync()
    synced.add("Kept", mail("spam"))
    sync()
    command = "sort", str(synced.near), "--apply", "--junk-folder", "Kept"
    cli(*command)
    synced.client.delete_folder("Kept")
    synced.add("INBOX", mail("spam", "second"))
    sync()
    assert "did not upload" in cli(*command, check=False).stderr
    forked(command, patch=f"import time; time.time = lambda: {time.time() + 90_000}")
    sync()
    assert synced.where("first") == synced.where("second") == ["INBOX"]


def test_one_unsafe_folder_holds_up_no_other(synced, cli, model, mail):
    synced.create("Junk")
    synced.add("INBOX", mail("spam", "spam"))
    synced.add("INBOX", mail("Receipts", "receipt"))
    synced.sync()
    (synced.near / "Receipts/cur").mkdir(parents=True)
    result = cli("sort", synced.near, "--apply", check=False)
    assert result.returncode and "Moved 1 to Junk" in result.stderr and "--exclude" in result.stderr
    synced.sync("Patterns INBOX Junk\n")
    assert (synced.where("spam"), synced.where("receipt")) == (["Junk"], ["INBOX"])


@pytest.mark.parametrize("order", [("INBOX", "Junk"), ("Junk", "INBOX")])
def test_a_rescue_on_the_server_may_arrive_in_two_syncs(synced, cli, model, mail, taught, order):
    synced.create("Junk")
    synced.add("Junk", message := mail("spam", "wanted"))
    synced.sync()
    os.utime(next(synced.near.glob("Junk/new/*")), (5, 5))
    cli("sort", synced.near, "--apply")
    synced.move("wanted", "Junk", "INBOX")
    for folder in order:
        synced.sync(f"Patterns {folder}\n")
        cli("sort", synced.near, "--apply")
    synced.sync()
    assert synced.where("wanted") == ["INBOX"] and taught(message) == "ham"


def test_no_folder_is_created_beside_offlineimaps(tmp_path, cli, model, mail):
    (tmp_path / "Mail/INBOX/cur").mkdir(parents=True)
    (tmp_path / "Mail/INBOX/cur/1_0.2.host,U=7,FMD5=7e33429f:2,").write_bytes(mail("spam"))
    assert "is synchronised" in cli("sort", tmp_path / "Mail", "--apply", check=False).stderr


@pytest.mark.parametrize("sync", ["", "offlineimap"], indirect=True)
def test_junk_with_a_warning_is_uploaded(synced, sync, cli, model, mail):
    synced.create("Junk")
    failed = b"Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\n"
    synced.add("INBOX", failed + mail("spam", "forgery"))
    sync()
    assert '"forged"' in cli("sort", synced.near, "--apply").stdout
    sync()
    cli("sort", synced.near, "--apply")
    sync()
    assert synced.where("forgery") == ["Junk"]
