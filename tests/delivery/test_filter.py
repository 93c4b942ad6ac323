import os
import subprocess

import pytest

from textdwv.sources.raw import MAX_MESSAGE_BYTES


@pytest.mark.parametrize("kind", ["spam", "ham", "Receipts"])
def test_stamps_the_verdict(cli, model, mail, kind):
    message = mail(kind)
    output = cli("filter", input=b"X-Spam-Flag: YES\n" + message).stdout
    assert output.endswith(
        f"\nX-Textdwv-Verdict: {kind}\nX-Original-Spam-Flag: YES\n".encode() + message
    )
    assert output.count(b"X-Spam-Flag") == (kind == "spam")


@pytest.mark.parametrize("name", ["empty", "binary", "nested", "oversized"])
def test_unreadable_mail_is_unsure_and_whole(cli, model, mail, name):
    nest = b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(99)
    )
    message = {
        "empty": b"",
        "binary": bytes(range(256)) * 99,
        "nested": nest + mail("ham"),
        "oversized": mail("ham") + b"padding\n" * (MAX_MESSAGE_BYTES // 7),
    }[name]
    output = cli("filter", input=message).stdout
    assert output.partition(b"X-Textdwv-Verdict: unsure\n")[2] == message
    assert output.startswith(b"X-Spam-Status: No")


def test_an_oversized_message_is_read_as_other_commands_read_it(cli, model, mail, tmp_path):
    """Its id depends on which parts are read, and the lesson is found by that."""
    message = mail("spam") + b"padding\n" * (MAX_MESSAGE_BYTES // 7) + b"The end\n"
    (tmp_path / "large.eml").write_bytes(message)
    cli("learn", "Receipts", tmp_path / "large.eml")
    output = cli("filter", input=message).stdout
    assert output.partition(b"X-Textdwv-Verdict: Receipts\n")[2] == message


@pytest.mark.parametrize("fault", ["missing", "no model at all", "damaged", "threshold"])
def test_a_fault_copies_the_message_and_exits_75(cli, model, mail, monkeypatch, fault):
    if fault == "missing":
        model.unlink()
    elif fault == "no model at all":
        monkeypatch.delenv("TEXTDWV_MODEL")
    elif fault == "damaged":
        model.write_bytes(model.read_bytes()[:40_000])
    message = b"X-Spam-Flag: YES\n" + mail("spam")
    options = ["--threshold", "7"] * (fault == "threshold")
    result = cli("filter", *options, input=message, check=False)
    assert (result.returncode, result.stdout) == (75, message)
    assert result.stderr.startswith(b"textdwv: ") and result.stderr.count(b"\n") == 1


@pytest.mark.parametrize("error", ["MemoryError", "ZeroDivisionError"])
def test_an_unexpected_error_is_a_fault(cli, model, mail, error):
    patch = (
        f"from textdwv.delivery.stamp import Stamp\ndef fail(*_): raise {error}\nStamp.onto = fail"
    )
    result = cli("filter", input=(message := mail("ham")), check=False, patch=patch)
    assert (result.returncode, result.stdout) == (75, message)


def test_a_closed_output_is_a_fault(start, model, mail):
    process = start("filter", stdin=subprocess.PIPE, stdout=subprocess.PIPE, fresh=True)
    process.stdout.close()
    process.communicate(mail("ham").decode())
    assert process.returncode == 75


@pytest.mark.parametrize("descriptor", [0, 1, 2])
def test_a_stream_closed_from_the_start(cli, mail, descriptor):
    message = mail("ham", "ham")
    options = {"input": message, "check": False, "preexec_fn": lambda: os.close(descriptor)}
    result = cli.process("filter", "--model", "missing.dwv", **options)
    assert result.returncode == 75 and b"Traceback" not in result.stderr
    assert result.stdout == (message if descriptor == 2 else b"")


def test_the_starter_must_be_named(cli, mail):
    assert (
        b"X-Textdwv-Verdict"
        in cli.process("filter", "--model", "starter", input=mail("ham")).stdout
    )
