"""A message of the remembered mailbox is named by its Message-ID or subject."""

import re

from tests.mail_users import FAILED
from textdwv.cli import remembered


def test_a_message_is_named_by_its_subject_or_id(user, cli, model, mail, taught):
    remembered.save({"mailbox": user.name})
    user.add("Family", first := mail("ham", "=?utf-8?q?Caf=C3=A9?= on Friday"))
    user.add("Junk", second := mail("spam", "Friday prize"))
    user.add("INBOX", FAILED + mail("ham", "forgery"))
    assert "2 messages match" in cli("learn", "spam", "friday", check=False).stderr
    assert "is no file, and no" in cli("explain", "saturday", check=False).stderr
    assert "Message-ID" not in cli("explain", "friday.eml", check=False).stderr
    cli("learn", "spam", "friday", "café")
    assert (taught(first), taught(second)) == ("spam", None)
    id = re.search(b"Message-ID: <(.*)>", second)[1].decode()
    assert "Friday prize" in cli("explain", id).stdout
    assert cli("explain", id[1:], check=False).returncode
    assert "Allowed spam@example.org" in cli("senders", "allow", "-", input=second).stderr
    assert "only claims" in cli("senders", "block", "forgery", check=False).stderr


def test_a_subject_may_hold_any_character_and_match_many(user, cli, model, mail):
    remembered.save({"mailbox": user.name})
    user.add("INBOX", mail("ham", "=?utf-8?q?Gr=C3=BC=C3=9Fe?= (urgent) {3}"))
    for number in range(11):
        user.add("INBOX", mail("ham", f"news {number}"))
    assert "(urgent)" in cli("explain", "grüße (urgent {3}").stdout
    assert "10 or more messages match" in cli("explain", "news", check=False).stderr
