"""The calls by which a review reads a mailbox and files one message."""

import pytest

from tests.mail_fixtures import revision
from textdwv import InputError, read_labelled
from textdwv.review.mailbox import open_source
from textdwv.sources.options import ReadOptions


@pytest.fixture
def reviewed():
    opened = []

    def open_mailbox(user):
        opened.append(open_source(user.name, ReadOptions(), ["ham", "spam", "Receipts"]))
        return opened[-1]

    yield open_mailbox
    for one in opened:
        one.filer.mailbox.close()


def handles(mailbox, junked=False):
    found = (pair for batch in mailbox.batches() for pair in batch)
    return {d.subject: item.handles[0] for item, d in found if bool(item.why_junked) == junked}


def test_decisions_file_settle_and_can_be_undone_after_a_restart(user, reviewed, sort, mail, model):
    for name in ("pest", "bill", "friend"):
        user.add("INBOX", mail("ham", name))
    before, model_before, first = user.contents(), revision(model), reviewed(user)
    found = handles(first)
    assert list(found) == ["friend", "bill", "pest"]
    labels = {"pest": "spam", "bill": "Receipts", "friend": "ham"}
    folders = [first.file(found[name], label) for name, label in labels.items()]
    assert folders == ["Junk", "Receipts", ""]
    assert [user.where(name) for name in labels] == [["Junk"], ["Receipts"], ["INBOX"]]
    assert sort(user, "--apply") == []
    assert {d.subject: d.label for d in read_labelled(user.name)} == {"pest": "spam", "bill": "ham"}
    second = reviewed(user)
    for name in labels:
        second.file(found[name], None)
    assert user.contents() == before and handles(second).keys() == found.keys()
    assert sort(user, "--apply") == [] and revision(model) == model_before
    assert second.file(found["pest"], "spam") == "Junk"
    assert sort(user, "--undo") == [("move", "pest", "INBOX")]


def test_junked_mail_is_offered_until_it_is_decided(user, reviewed, sort, mail):
    user.add("Junk", mail("spam", "filtered"))
    for name in ("right", "wrong"):
        user.add("INBOX", mail("spam", name))
    sort(user, "--apply")
    found = handles(review := reviewed(user), junked=True)
    assert list(found) == ["wrong", "right"]
    assert review.file(found["right"], "spam") == ""
    assert review.file(found["wrong"], "ham") == "INBOX"
    assert not handles(review, junked=True) and sort(user, "--apply", "--rescan") == []
    review.file(found["wrong"], None)
    assert list(handles(review, junked=True)) == ["wrong"]
    assert sort(user, "--undo") == [("move", "wrong", "INBOX")]


def test_a_message_is_followed_if_sort_moves_it_meanwhile(user, reviewed, sort, mail):
    user.add("INBOX", mail("spam", "moved"))
    user.add("INBOX", mail("ham", "binned"))
    review = reviewed(user)
    found = handles(review)
    user.move("binned", "INBOX", "Trash")
    with pytest.raises(InputError, match="no longer"):
        review.file(found["binned"], "spam")
    sort(user, "--apply")
    assert review.file(found["moved"], "ham") == "INBOX"
    assert user.where("moved") == ["INBOX"]


@pytest.mark.parametrize("settings", ["", "imap_capability = IMAP4rev1 UIDPLUS\n"])
def test_a_decision_outlasts_a_dropped_connection(imap_user, reviewed, mail, settings):
    user = imap_user(settings)
    user.add("INBOX", mail("ham", "pest"))
    review = reviewed(user)
    handle = handles(review)["pest"]
    user.server.doveadm("kick", "ann")
    assert review.file(handle, "spam") == "Junk"
    user.client = user.server.connect()
    assert user.where("pest") == ["Junk"]
    review.file(handle, None)
    assert user.where("pest") == ["INBOX"]


def test_only_a_whole_mailbox_can_be_filed(maildir_user, tmp_path):
    maildir_user.create("Junk")
    (tmp_path / "Mail/Inbox/cur").mkdir(parents=True)
    (tmp_path / "corpus/ham").mkdir(parents=True)
    whole = [maildir_user.name, tmp_path / "Mail"]
    parts = [maildir_user.path("Junk"), tmp_path / "corpus", tmp_path / "none", "imaps://a@b/Junk"]
    sources = [open_source(str(name), ReadOptions(), ()) for name in whole + parts]
    assert [source.files_mail for source in sources] == [True] * 2 + [False] * 4


def test_a_rescue_takes_away_the_phishing_keyword(imap_user, reviewed, sort, mail):
    user, failed = imap_user(), b"Authentication-Results: mx; dmarc=fail header.from=example.org\n"
    user.add("INBOX", failed + mail("spam", "warned"))
    sort(user, "--apply")
    handle = handles(review := reviewed(user), junked=True)["warned"]
    for label, folder, flags in ("ham", "INBOX", set()), (None, "Junk", {"$Phishing"}):
        review.file(handle, label)
        assert [found for _, found in user.contents()[folder]] == [flags]
