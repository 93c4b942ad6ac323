"""learn, forget, examples, senders and explain, as a user runs them."""

import pytest

pytestmark = pytest.mark.usefixtures("own_model")


@pytest.mark.parametrize("typo", ["spma", "hma", "spamm", "jukn"])
def test_a_typo_makes_no_label(cli, rows, sample, typo):
    refusal = cli("learn", typo, "-", input=sample[0], check=False)
    assert refusal.returncode == 1 and b"--new-label" in refusal.stderr
    assert rows("examples", "--taught") == []
    cli("learn", typo, "-", "--new-label", input=sample[0])
    assert [row["label"] for row in rows("examples", "--taught")] == [typo]


def test_a_purged_message_is_forgotten_by_its_id(cli, rows, sample):
    cli("learn", "spam", "-", input=sample[0])
    *trained, lesson = rows("examples")
    assert (len(trained), lesson["label"], lesson["taught"]) == (60, "spam", True)
    assert "Forgot 1" in cli("forget", "--id", lesson["id"][:11] + "…").stderr
    assert rows("examples") == trained
    assert "No single example" in cli("forget", "--id", "0" * 32, check=False).stderr


def test_sender_rules(cli, rows, sample):
    cli("senders", "block", "maya@example.org")
    assert rows("senders", "list") == [{"sender": "maya@example.org", "rule": "block"}]
    assert cli("filter", input=sample[0]).stdout.startswith(b"X-Spam-Flag: YES")
    cli("senders", "remove", "maya@example.org")
    assert b"X-Textdwv-Verdict: ham" in cli("filter", input=sample[0]).stdout


def test_train_reads_sent_mail_and_needs_no_junk(cli, rows, sample, tmp_path):
    for folder in ("", ".Sent", ".Junk"):
        for part in ("cur", "new", "tmp"):
            (tmp_path / "Maildir" / folder / part).mkdir(parents=True)
    (tmp_path / "Maildir/cur/1:2,S").write_bytes(sample[0])
    (tmp_path / "Maildir/.Sent/cur/2:2,S").write_text(
        "From: me@example.org\nTo: bo@far.example\n\nHi"
    )
    assert "relies on its base" in cli("train", "Maildir", "--replace").stderr
    assert len(rows("examples")) == 1
    assert [
        rows("classify", "-", input=data)[0]["verdict"]
        for data in (sample[1], b"From: bo@far.example\n" + sample[1])
    ] == ["spam", "unsure"]


def test_explain_opens_plainly_and_keeps_the_arithmetic_for_an_option(cli, rows, sample):
    plain, detailed = (
        cli("explain", "-", *more, input=sample[1]).stdout for more in ([], ["--details"])
    )
    assert b"If you want it, teach it as ham." in plain
    assert b"Members' votes" not in plain and b"Members' votes" in detailed
    [row] = rows("explain", "-", input=sample[1])
    assert row["summary"] and row["votes"] and row["terms"]


def test_info_says_what_to_expect(cli):
    assert "wanted messages called spam" in cli("info").stdout
