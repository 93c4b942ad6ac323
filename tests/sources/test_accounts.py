"""Mail whose folder does not tell the whole truth, and mailboxes that change."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from textdwv import read_labelled
from textdwv.errors import InputError
from textdwv.reading import labelled_shards, read_sent
from textdwv.sources.discover import shards
from textdwv.sources.mail import filed

ME = "me@example.org"
ENVELOPE = "From - Tue Mar  3 10:15:00 2026\n"


def mail(name, sender="ana@example.net", to=ME, extra=""):
    return f"{extra}From: {sender}\nTo: {to}\nSubject: {name}\nMessage-ID: <{name}@x>\n\nHello\n"


def mbox(*names, extra=""):
    return "".join(f"{ENVELOPE}{mail(name, extra=extra)}\n" for name in names)


def emlx(message, flags):
    return f"{len(message)}\n{message}<?xml?><plist><key>flags</key><integer>{flags}</integer>"


def test_mail_found_only_in_all_mail_is_ham(write, labelled):
    places = {"read": "INBOX/cur/1:2,S", "new": "INBOX/new/2", "list": "Lists/cur/3:2,S"}
    places |= {"sent": "[Gmail].Sent Mail/cur/4:2,S", "junk": "[Gmail].Spam/cur/5:2,"}
    write({f"G/{place}": mail(name) for name, place in places.items()})
    everything = [*places, "archived", "starred"]
    write({f"G/[Gmail].All Mail/cur/{n}:2,": mail(n, extra="X-TUID: 1\n") for n in everything})
    write(
        {
            "G/[Gmail].All Mail/cur/9:2,DS": mail("draft"),
            "G/[Gmail].Starred/cur/1:2,": mail("starred"),
        }
    )
    expected = {"read": "ham", "archived": "ham", "starred": "ham", "junk": "spam"}
    assert labelled("G", exclude=["Lists"]) == expected
    assert labelled("G", folder_labels=True) == expected | {"list": "Lists"}
    assert len(list(read_labelled("G"))) == 5


def test_apple_mail_keeps_gmails_inbox_and_sent_mail_in_all_mail(write, labelled):
    messages = [(mail("read"), 1), (mail("new"), 0), (mail("mine", ME, "bo@example.net"), 1)]
    top = "V10/[Gmail].mbox"
    write({f"{top}/All Mail.mbox/Data/Messages/{n}.emlx": emlx(*m) for n, m in enumerate(messages)})
    write({f"{top}/Spam.mbox/Data/Messages/7.emlx": emlx(mail("junk"), 0)})
    assert labelled("V10") == {"read": "ham", "junk": "spam"}
    assert labelled("V10", include_unread=True)["new"] == "ham"
    assert [document.subject for document in read_sent("V10")] == ["mine"]


def test_sent_mail_comes_only_when_asked_for(write, labelled):
    write({"M/INBOX": mbox("a"), "M/Junk": mbox("b"), "M/Sent": mbox("c"), "M/Drafts": mbox("d")})
    write({"M/Unsure": mbox("e")})
    assert labelled("M") == labelled("M", folder_labels=True) == {"a": "ham", "b": "spam"}
    assert [document.subject for document in read_sent("M")] == ["c"]
    assert [document.subject for document in read_sent("ham=M")] == ["c"]
    assert not list(read_sent("M", exclude=["Sent"]))


def test_takeout_in_other_languages(write, labelled):
    labels = {"a": "Envoyé", "b": "Doručená pošta,Nepřečtené", "c": "Paperera", "d": "İstenmeyen"}
    labels |= {"e": "Odesláno,Otevřené", "f": "Doručená pošta,Otevřené,Kategorie Promo akce"}
    content = "".join(mbox(n, extra=f"X-Gmail-Labels: {x}\n") for n, x in labels.items())
    assert labelled(write({"all.mbox": content}), folder_labels=True) == {"d": "spam", "f": "ham"}


INDEX = r"""// <!-- <mdb:mork:z v="1.4"/> -->
< <(a=c)> // (f=iso-8859-1)
  (80=ns:msg:db:row:scope:msgs:all)(81=message-id)(82=flags)(83=junkscore)(84=UIDValidity)(85=info)>
<(90=read@x)(91
  =ne\
w@x)(92=a$24b\)@x)>
{1:^80 {(k=msgs)(s=9)} [1(^81^90)(^82=1)][2(^81^91)(^82=0)][3(^81=moved@x)(^82=1)]
  [4(^81^92)(^82=0)][5(^81=marked@x)(^82=1)][6(^81=struck@x)(^82=200001)]}
{3:^80 {(k=thread)} 3 }
{1:^85 [1(^84=7)]}
@$${2{@ {1:^80 {(k=msgs)} - [-3]} [4:^80(^82=1)] [5:^80(^83=100)] [2:m(^82=1)] @$$}2}@
"""


def test_thunderbirds_index_gives_the_state_of_imap_mail(write, labelled):
    names = ["read", "new", "moved", "a$b)", "marked", "struck"]
    write({"ImapMail/h/INBOX": mbox(*names, extra="X-Mozilla-Status: 0001\n")})
    write({"ImapMail/h/Junk": mbox("junk")})
    for sources in (["ImapMail"], ["ham=ImapMail/h/INBOX"]):
        with pytest.raises(InputError, match="imaps://"):
            labelled(*sources)
    write({"ImapMail/h/INBOX.msf": INDEX})
    assert labelled("ImapMail") == {"read": "ham", "a$b)": "ham", "junk": "spam"}
    assert list(labelled("ham=ImapMail/h/INBOX")) == ["read", "new", "a$b)"]


def test_what_thunderbird_really_wrote(shared):
    found = [(d.label, d.subject[:6]) for d in read_labelled(shared / "faults/thunderbird-imap")]
    assert found == [("ham", "read h")] * 4 + [("spam", "old sp")] + [("spam", "JUNKED")] * 3


def test_what_sort_filed_and_mbsync_left_out_is_no_example(write, labelled, tally):
    stub = mail("stub").replace(
        "Hello",
        "Having a size of 2.0MiB, this message is over the MaxSize limit.\n"
        "Flag it and sync again (Sync mode Upgrade) to fetch its real contents.",
    )
    write({"M/cur/1:2,S": mail("a"), "M/cur/2:2,S": stub})
    write({"M/.Junk/cur/3:2,": mail("ours"), "M/.Junk/cur/4:2,": mail("theirs")})
    os.makedirs(filed.journal_directory())
    with closing(sqlite3.connect(filed.journal_path("M"))) as db, db:
        db.execute(filed.SCHEMA)
        row = filed.header_hash(mail("ours").encode()), "Junk", "spam"
        db.execute("INSERT INTO filed (header, folder, label) VALUES (?, ?, ?)", row)
    assert (
        labelled("M")
        == labelled("ham=M/cur/1:2,S", "spam=M/.Junk")
        == {"a": "ham", "theirs": "spam"}
    )
    assert (
        "1 mbsync placeholders" in tally.lines()[0]
        and "filed or warned of by sort" in tally.lines()[1]
    )


NAMES = [f"m{n}" for n in range(4000)]


def compact(path):
    path.write_text(mbox(*NAMES[1:]))


def compact_and_add(path):
    path.write_text(mbox(*NAMES[1:], "new", "newer"))


def start_to_compact(path):
    with path.open("r+") as file:
        file.write(mbox(*NAMES[1:2000]))


def replace(path):
    Path("other").write_text(mbox(*NAMES[1:], "new", "newer"))
    os.replace("other", path)


@pytest.mark.parametrize("listed", [1, 16])
@pytest.mark.parametrize("change", [compact, compact_and_add, start_to_compact, replace, os.remove])
def test_an_mbox_that_is_rewritten_gives_no_fragments(write, change, listed):
    path = Path(write({"box": mbox(*NAMES)}))
    os.utime(path, (1, 1))
    found = shards([path])
    first = [next(found) for _ in range(listed)]
    change(path)
    with pytest.raises(InputError, match="rewritten"):
        first[-1].read()


def test_a_compaction_between_shards_is_noticed_by_the_listing(write):
    found = shards([write({"box": mbox(*NAMES)})])
    next(found)
    compact(Path("box"))
    with pytest.raises(InputError, match="rewritten"):
        list(found)


def test_mail_may_arrive_while_an_mbox_is_read(write):
    found = list(shards([write({"box": mbox("a", "b")})]))
    with open("box", "a") as file:
        file.write(mbox("c"))
    assert [raw.data.decode() for raw in found[0].read()] == [mail("a"), mail("b")]


def test_a_quoted_patch_stays_in_its_message(write, raws):
    patch = (
        "From 3f1c9a7b Mon Sep 17 00:00:00 2001\nFrom: bo@example.net\nSubject: [PATCH]\n\nx\n\n"
    )
    assert len(raws(write({"box": mbox("a") + patch + mbox("b")}))) == 2
    assert len(raws(write({"patches": patch * 3}))) == 3


def test_a_message_that_goes_after_the_listing_is_no_example(write):
    write({"M/cur/1:2,S": mail("a"), "M/cur/2:2,S": mail("b")})
    (shard,) = labelled_shards(["ham=M"])
    os.remove("M/cur/1:2,S")
    assert [raw.data.decode() for raw in shard.read()] == [mail("b")]
