import io
import os
import sys

import pytest

from textdwv.errors import InputError
from textdwv.reading import labelled_shards
from textdwv.sources.discover import shards

ENVELOPE = "From ana@example.org Mon Mar  4 09:00:00 2024\n"
UUID = "0A1B2C3D-0000-4000-8000-00000000ABCD"


def mail(subject, fields=""):
    return f"{fields}From: ana@example.org\nSubject: {subject}\n\nHello.\n"


def mbox(subject, fields=""):
    return f"{ENVELOPE}{mail(subject, fields)}\n"


def emlx(subject, flags=1):
    plist = f"<?xml?><plist><dict><key>flags</key><integer>{flags}</integer></dict></plist>"
    return f"{len(mail(subject))}   \n{mail(subject)}{plist}"


@pytest.fixture
def pipe(monkeypatch):
    return lambda text: monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode())))
    )


@pytest.fixture
def maildir(write):
    write(
        {
            "Maildir/cur/1:2,S": mail("read"),
            "Maildir/cur/2:2,": mail("unread"),
            "Maildir/cur/3:2,ST": mail("trashed"),
            "Maildir/new/4": mail("new"),
            "Maildir/tmp/5": mail("arriving"),
            "Maildir/dovecot-uidlist": "3 V1 N5",
            "Maildir/.Junk E-mail/new/1": mail("junk"),
            "Maildir/.Junk E-mail/cur/.keep": "",
            "Maildir/.Entw&APw-rfe/cur/1:2,S": mail("draft"),
            "Maildir/.Papierkorb.Old/cur/1:2,S": mail("binned"),
            "Maildir/.Sent Items/cur/1:2,S": mail("sent"),
            "Maildir/.Work.Plans/cur/1:2,": mail("work"),
            "Maildir/.Work.Spam/cur/1:2,S": mail("research"),
        }
    )
    return "Maildir"


def test_a_maildir_is_labelled_by_role(maildir, labelled, tally):
    assert labelled(maildir) == {"read": "ham", "junk": "spam", "work": "ham"}
    assert "1 ham; skipped 2 unread" in tally.lines()[0] and "1 deleted" in tally.lines()[0]
    assert "Maildir/.Sent Items: skipped 1 sent" in tally.lines()


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({"folder_labels": True}, {"work": "Work/Plans"}),
        ({"rename": {"work": "Job"}}, {"work": "Job"}),
        ({"rename": {"Sent Items": "ham"}}, {"sent": "ham"}),
        ({"exclude": ["WORK"]}, {"work": None}),
        ({"exclude": ["spam"]}, {"junk": None}),
        ({"junk_folder": "Work.Spam"}, {"research": "spam"}),
        ({"include_unread": True}, {"unread": "ham", "new": "ham"}),
    ],
)
def test_options_for_folders(maildir, labelled, options, changes):
    expected = {"read": "ham", "junk": "spam", "work": "ham"} | changes
    assert labelled(maildir, **options) == {k: label for k, label in expected.items() if label}


def test_without_a_junk_folder_it_stops_and_asks(maildir, labelled):
    os.rename("Maildir/.Junk E-mail", "Maildir/.Nasty")
    with pytest.raises(InputError, match=r"no junk folder.*Nasty.*--junk-folder"):
        labelled_shards([maildir])
    with pytest.raises(InputError, match="no junk folder"):
        labelled(maildir, junk_folder="Nsaty")
    expected = {"read": "ham", "junk": "spam", "work": "ham"}
    assert labelled(maildir, junk_folder="nasty") == expected
    assert labelled(maildir, "spam=Maildir/.Nasty") == expected


def test_a_lone_inbox_asks_too(write, labelled):
    write({"box/cur/1:2,S": mail("a")})
    with pytest.raises(InputError, match="no junk folder"):
        labelled("box")


def test_a_label_for_an_account_spares_its_junk(maildir, labelled):
    assert set(labelled("ham=Maildir")) == {"read", "unread", "new", "work"}
    assert labelled("spam=Maildir/.Junk E-mail") == {"junk": "spam"}


def test_unlabelled_reading_takes_all_but_the_deleted(maildir, raws):
    assert len(raws(maildir)) == 9


def test_a_message_renamed_after_the_scan_is_followed(maildir):
    (shard,) = shards([maildir])
    os.rename("Maildir/new/4", "Maildir/cur/4:2,S")
    os.remove("Maildir/cur/1:2,S")
    gone, _, moved, *_ = shard.read()
    assert gone.error and moved.data == mail("new").encode()


def test_thunderbird_profile(write, labelled):
    write(
        {
            "p/prefs.js": "user_pref()",
            "p/cache2/entry": mbox("cached"),
            "p/Mail/example.org/INBOX": mbox("read") + mbox("new", "X-Mozilla-Status: 0000\n"),
            "p/Mail/example.org/INBOX.msf": "// <!-- <mdb:mork",
            "p/Mail/example.org/INBOX.sbd/Spamverdacht": mbox("junk"),
            "p/Mail/example.org/msgFilterRules.dat": "version=9",
            "p/Mail/example.org/[Gmail].sbd/Wichtig": mbox("copy"),
            "p/Mail/Local Folders/Trash": mbox("binned"),
            "p/Mail/Local Folders/Trash.msf": "",
            "p/Mail/Local Folders/Work.sbd/Plans": mbox("work"),
        }
    )
    assert labelled("p", folder_labels=True) == {
        "read": "ham",
        "junk": "spam",
        "work": "Work/Plans",
    }


def test_apple_mail(write, labelled, raws):
    write(
        {
            f"V10/{UUID}/INBOX.mbox/{UUID}/Data/1/Messages/7.emlx": emlx("read"),
            f"V10/{UUID}/INBOX.mbox/{UUID}/Data/Messages/8.emlx": emlx("unread", 0),
            f"V10/{UUID}/INBOX.mbox/{UUID}/Data/Messages/9.emlx": emlx("deleted", 3),
            f"V10/{UUID}/INBOX.mbox/{UUID}/Data/Attachments/7/note.txt": "A note",
            f"V10/{UUID}/INBOX.mbox/Info.plist": "<plist/>",
            f"V10/{UUID}/Junk.mbox/{UUID}/Data/Messages/2.partial.emlx": emlx("junk"),
            "V10/MailData/Signatures/a.mailsignature": mail("signature"),
            "export/Work.mbox/mbox": mbox("exported"),
            "export/Work.mbox/table_of_contents": b"\0\1",
        }
    )
    assert labelled("V10") == {"read": "ham", "junk": "spam"}
    assert labelled("export") == labelled("export/Work.mbox") == {"exported": "Work"}
    assert raws("V10")[0].data == mail("read").encode()


def test_emlx_with_converted_line_ends(write, raws):
    (raw,) = raws(write({"a.emlx": emlx("a").replace("\n", "\r\n")}))
    assert raw.data == mail("a").replace("\n", "\r\n").encode()


def test_mh(write, labelled):
    files = {f"Mail/inbox/{name}": mail(f"m{name}") for name in ("10", "2", "3", ",4")}
    write(files | {"Mail/inbox/.mh_sequences": "unseen: 3-5\n", "Mail/spam/1": mail("junk")})
    assert list(labelled("Mail").items()) == [("m2", "ham"), ("m10", "ham"), ("junk", "spam")]


def test_takeout(write, labelled):
    labels = {
        "a": "Inbox,Opened,Category Updates",
        "b": "Inbox,Unread",
        "c": "Spam,Unread",
        "d": "Trash,Receipts",
        "e": "=?UTF-8?Q?Archiviert,Ge=C3=B6ffnet,?=\n =?UTF-8?Q?Belege?=",
        "f": 'Important,"Tax, 2024"',
        "g": "Gesendet",
    }
    box = "".join(mbox(name, f"X-Gmail-Labels: {value}\n") for name, value in labels.items())
    path = write({"Takeout/Mail/All mail.mbox": box, "Takeout/archive_browser.html": "<html>"})
    assert (
        labelled(path) == labelled("Takeout") == {"a": "ham", "c": "spam", "e": "ham", "f": "ham"}
    )
    assert list(labelled(path, folder_labels=True).values()) == [
        "ham",
        "spam",
        "Belege",
        "Tax, 2024",
    ]
    with pytest.raises(InputError, match="no junk folder"):
        labelled(write({"some.mbox": mbox("a", "X-Gmail-Labels: Inbox\n")}))


def test_a_corpus_is_labelled_by_name(write, labelled):
    write(
        {
            "c/HAM.mbox": mbox("a"),
            "c/sent.mbox": mbox("b"),
            "c/Junk/00001.7c53": ENVELOPE + mail("c"),
            "c/Junk/cmds": "mv a b",
            "c/README.md": "About",
            "c/test/spam/x.eml": mail("d"),
            "t/billing/1.txt": "Subject: my bill",
            "t/drafts/deep/1.txt": "a, b\nc, d",
            "t/README": "About",
        }
    )
    assert labelled("c") == {"a": "ham", "b": "sent", "c": "spam", "d": "spam"}
    assert labelled("t") == {"Subject: my bill": "billing", "a, b\nc, d": "drafts"}
    assert labelled("t/billing", "t/drafts/deep") == {
        "Subject: my bill": "billing",
        "a, b\nc, d": "deep",
    }


def test_ham_and_spam_directories_with_subfolders(write, labelled):
    write({"ham/2023/1.eml": mail("a"), "ham/2024/1.eml": mail("b"), "Junk/2024/1.eml": mail("c")})
    assert labelled("ham/", "Junk") == {"a": "ham", "b": "ham", "c": "spam"}


def test_mail_saved_as_utf_16(write, labelled):
    files = {"c/ham.mbox": mbox("a") + mbox("b"), "c/spam/1.eml": mail("c")}
    write({name: text.replace("\n", "\r\n").encode("utf-16") for name, text in files.items()})
    assert labelled("c") == {"a": "ham", "b": "ham", "c": "spam"}


def test_names_that_resemble_a_servers_files(write, labelled):
    write(
        {
            "c/subscriptions/1.eml": mail("a"),
            "c/courier/Courier delivery.eml": mail("b"),
            "c/dovecot-users.mbox": mbox("c"),
            "Mail/INBOX/cur/1:2,S": mail("d"),
            "Mail/INBOX/courierimapkeywords/:list": mail("keywords"),
            "Mail/Junk/cur/1:2,S": mail("e"),
            "Mail/subscriptions": "V\t2\n\nJunk\n",
        }
    )
    assert labelled("c") == {"a": "subscriptions", "b": "courier", "c": "dovecot-users"}
    assert labelled("Mail") == {"d": "ham", "e": "spam"}


def test_files_named_one_by_one(write, labelled):
    write({f"{name}.mbox": mbox(name) for name in ("ham", "spam", "Inbox", "Sent")})
    write({"t.csv": "text,label\nwin,spam\n"})
    assert labelled("ham.mbox", "spam.mbox") == {"ham": "ham", "spam": "spam"}
    assert labelled("Inbox.mbox", "Sent.mbox", "spam.mbox", "t.csv") == {
        "Inbox": "ham",
        "spam": "spam",
        "win": "spam",
    }


def test_label_equals_path(write, labelled, tmp_path, monkeypatch):
    write({"x=y/ham.mbox": mbox("a"), "k=v.eml": mail("b"), "c.eml": mail("c"), "d.txt": "d"})
    monkeypatch.setenv("HOME", str(tmp_path))
    assert labelled("x=y", "Junk=k=v.eml", "Work=~/c*.eml", ("work", tmp_path / "d.txt")) == {
        "a": "ham",
        "b": "spam",
        "c": "Work",
        "d": "Work",
    }


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("spam=gone", "no file or folder at 'gone'"),
        ("a.eml", "spam=a.eml"),
        ("=a.eml", "lacks its label"),
        ("unsure=a.eml", "reserved"),
        ("spam=a.zip", "a.zip: Cannot unpack"),
        ("notes.txt", "LABEL=PATH"),
    ],
)
def test_bad_sources(write, labelled, source, message):
    write({"a.eml": mail("a"), "a.zip": b"PK\3\4" + bytes(40), "notes.txt": "Some\nprose"})
    with pytest.raises(InputError, match=message):
        labelled(source)


def test_a_missing_path_fails_before_any_is_read(write):
    with pytest.raises(InputError, match="gone"):
        shards([write({"a.eml": mail("a")}), "gone"])


def test_trec_index_keeps_its_order(write, labelled, tally):
    index = "spam ../data/2\nham ../data/1\nspam ../data/gone\n"
    write({"t/full/index": index, "t/data/1": ENVELOPE + mail("a"), "t/data/2": mail("b")})
    for source in ("t/full/index", "t/full", "t"):
        assert list(labelled(source).items()) == [("b", "spam"), ("a", "ham")]
    assert "unreadable" in tally.lines()[0]


def test_a_link_to_a_parent_ends(write, raws):
    write({"d/a.eml": mail("a")})
    os.symlink("..", "d/up")
    assert len(raws("d")) == 1


def test_a_delivered_message_arrives_unchanged(write, raws, pipe):
    patch = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: ben@example.org\n"
    message = mail("a", "X-Status: D\n") + f">From me\n\nFrom here on\n\n{patch}\n"
    pipe(ENVELOPE + message)
    found = raws("-", write({"a.eml": ENVELOPE + message}))
    assert [raw.data for raw in found] == [message.encode()] * 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (mbox("a") + mbox("b"), [mail("a").encode(), mail("b").encode()]),
        (mail("a"), [mail("a").encode()]),
        ("text,label\nhi,ham\nwin,spam\n", ["hi", "win"]),
        ("ham\tsee you\nspam\twin\n", ["see you", "win"]),
        ('{"text": "hi"}\n', ["hi"]),
        ("", []),
        *[
            (prose, [prose])
            for prose in (
                "From the desk of Ana\nHello\n",
                "Dear Ben,\nyes, I can.\nBest, Ana\n",
                "Hello, your message\n",
                "Great review, thanks\nsee you, Ana\n",
                "Note: call me\n",
                "[URGENT] win",
                "{name}, you won",
            )
        ],
    ],
)
def test_standard_input(raws, pipe, text, expected):
    pipe(text)
    assert [raw.data for raw in raws("-")] == expected


def test_piped_mail_needs_a_label(labelled, pipe):
    pipe(mbox("a"))
    with pytest.raises(InputError, match="spam=-"):
        labelled("-")


def test_process_substitution(labelled):
    reader, writer = os.pipe()
    os.write(writer, (mbox("a") + mbox("b")).encode())
    os.close(writer)
    assert labelled(f"spam=/dev/fd/{reader}") == {"a": "spam", "b": "spam"}
    os.close(reader)
