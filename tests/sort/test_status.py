"""What the digest and the journal show."""

import re
from pathlib import Path

from tests.mail_users import FAILED, sent_by
from textdwv.delivery.sort.journal import Journal


def test_the_journal_names_no_sender_however_long(maildir_user, cli, sort, mail):
    user, name = maildir_user, "Secret" * 60
    user.add("INBOX", FAILED + sent_by(f"Secret\x1b <{name}@example.org>", mail("spam")))
    assert len(sort(user, "--apply")) == 1
    assert b"secret" not in Path(Journal(user.name, False).path).read_bytes().lower()
    assert re.search(r"-\d\d-\d\d ", cli("status", user.name, "--format=table").stdout)
    assert "no Maildir" in cli("status", user.name + "x", check=False).stderr


def test_the_digest_leads_with_the_least_certain_and_is_harmless(user, cli, sort, status, mail):
    user.add("INBOX", FAILED + mail("spam", "forgery"))
    for number in range(5):
        user.add("INBOX", mail("spam", f"prize{number}\x1b[2J") + b"meeting " * number)
    sort(user, "--apply")
    rows = sorted(status(user.name), key=lambda row: (row["reasons"], row["confidence"]))
    digest = cli("status", user.name).stdout
    names = [re.match(r"\w+", row["subject"])[0] for row in rows]
    assert re.findall(r"prize\d|forgery", digest) == names and len(names) == 6
    assert "\x1b" not in digest
