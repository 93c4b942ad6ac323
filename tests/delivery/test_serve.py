import os
import re
import signal
import sqlite3
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from tests.delivery.spamd_client import Running, few_files, request
from textdwv import Classifier
from textdwv.sources.raw import MAX_MESSAGE_BYTES
from textdwv.text.parse import parse


def test_every_command_with_spamc(serve, cli, mail):
    server, spam, ham = serve(), mail("spam"), mail("ham")
    assert server.spamc(b"", "-K") == (0, b"SPAMD/1.5 0\n")
    status, points = server.spamc(spam, "-c")
    assert status == 1 and float(points.split(b"/")[0]) >= 5 and points.endswith(b"/5.0\n")
    assert server.spamc(ham, "-c")[0] == 0
    assert server.spamc(spam, "-y") == (0, b"TEXTDWV_SPAM")
    assert b"verdict is ham" in server.spamc(ham, "-R")[1]
    assert b"verdict is spam" in server.spamc(spam, "-r")[1]
    assert server.spamc(ham, "-r") == (0, b"")
    large = b"From a\nX-Spam-Flag: NO\n" + spam + b"prize\n" * 200_000
    for message in (spam, ham.replace(b"\n", b"\r\n"), ham.replace(b"\n\n", b"\n\r\na\n\n"), large):
        stamped = cli("filter", input=message).stdout
        assert server.spamc(message) == server.spamc(message, "--headers") == (0, stamped)
        # Debian builds spamc without zlib.
        compressed = request(zlib.compress(message), "PROCESS", "Compress: zlib\r\n")
        assert server.ask(compressed).partition(b"\r\n\r\n")[2] == stamped


def test_exims_reply(serve, mail):
    reply = serve().ask(request(mail("spam"), "REPORT", "User: nobody\r\n", "1.2"), end=True)
    head, report = reply.split(b"\r\n\r\n")
    points = re.fullmatch(rb"SPAMD/1\.1 0 EX_OK\r\nSpam: True ; (\d+\.\d) / 5\.0", head)[1]
    assert float(points) >= 5
    assert b"verdict is spam" in report and b"example.org" not in report


def test_teaching_needs_permission(serve, mail, taught):
    message = mail("ham")
    assert serve().spamc(message, "-L", "spam")[0] != 0
    assert taught(message) is None


def test_teaching_with_spamc(serve, mail, taught):
    server, message = serve("--allow-tell"), mail("ham")
    assert b"successfully" in server.spamc(message, "-L", "spam")[1]
    assert taught(message) == "spam" and server.is_spam(message)
    assert b"already" in server.spamc(message, "-L", "spam")[1]
    assert b"successfully" in server.spamc(message, "-L", "forget")[1]
    assert taught(message) is None and not server.is_spam(message)
    assert b"successfully" in server.spamc(message, "-L", "ham")[1]
    odd = request(message, "TELL", "Set: local\r\nMessage-class: other\r\n")
    assert server.ask(odd).startswith(b"SPAMD/1.1 76 ")


def test_a_waiting_lesson_holds_up_nobody(serve, model, mail):
    server = serve("--allow-tell")
    with closing(sqlite3.connect(model)) as writer, server.connect() as teacher:
        writer.execute("BEGIN IMMEDIATE")
        teacher.sendall(request(mail("ham"), "TELL", "Set: local\r\nMessage-class: ham\r\n"))
        assert all(server.is_spam(mail("spam")) for _ in range(20))
        writer.rollback()
        assert b"DidSet: local" in teacher.recv(99)


@pytest.mark.slow
def test_eight_learners_beside_the_server(serve, start, mail, taught, tmp_path):
    server, lessons = serve(), [mail("ham") for _ in range(32)]
    files = [tmp_path / f"{number}.eml" for number in range(len(lessons))]
    for file, lesson in zip(files, lessons, strict=True):
        file.write_bytes(lesson)
    for first in range(0, len(files), 8):
        learners = [start("learn", "spam", file) for file in files[first : first + 8]]
        while any(learner.poll() is None for learner in learners):
            assert server.is_spam(mail("spam"))
        assert [learner.returncode for learner in learners] == [0] * 8
    assert all(taught(lesson) == "spam" and server.is_spam(lesson) for lesson in lessons)


def test_survives_a_broken_model(serve, model, cli, mail, until):
    server, good, message = serve(), model.read_bytes(), mail("ham")
    model.write_bytes(b"rubbish" * 999)
    assert server.is_spam(mail("spam"))
    assert "as last read" in server.process.stderr.readline()
    model.write_bytes(good)
    cli("learn", "spam", "-", input=message)
    until(lambda: server.is_spam(message))


def test_bad_requests_get_one_line(serve, mail):
    server, packer = serve(fresh=True), zlib.compressobj(1)
    bomb = b"".join([*(packer.compress(bytes(1 << 20)) for _ in range(500)), packer.flush()])
    for status, data in [
        (76, b"GET / HTTP/1.1\r\n\r\n"),
        (76, b"\xff" * 300_000),
        (76, b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 9999),
        (76, b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n"),
        (76, request(mail("ham"))[:-1]),
        (76, request(b"a", fields="Compress: gzip\r\n")),
        (65, b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % (MAX_MESSAGE_BYTES + 1)),
        (65, request(b"not zlib", fields="Compress: zlib\r\n")),
        (65, request(zlib.compress(mail("ham"))[:-9], fields="Compress: zlib\r\n")),
        (65, request(bomb, fields="Compress: zlib\r\n")),
    ]:
        assert re.fullmatch(rb"SPAMD/1\.1 %d EX_[ -~]+\r\n" % status, server.ask(data, end=True))
    assert server.megabytes("VmHWM") < 400
    assert b"Spam: True" in server.ask(b"CHECK SPAMC/1.5\n\n" + mail("spam"), end=True)


def test_the_log_has_a_line_for_each_verdict_and_lesson(serve, mail):
    server, message = serve("--allow-tell"), mail("spam", "private")
    server.spamc(message, "-u", "ann")
    server.spamc(message, "-u", "ann", "-L", "ham")
    server.spamc(message, "-u", "ann", "-L", "forget")
    server.ask(request(b"Message-ID: <\x1b[2J\xff>\n\nprivate", fields="User: a\rb c=d\r\n"))
    server.process.terminate()
    verdict, lesson, forgotten, odd = server.process.stderr.read().splitlines()
    name = rf"user=ann id={parse(message).id} message_id=<\d+@spam\.example\.org>"
    assert re.fullmatch(rf"verdict=spam confidence=[.\d]+ {name}", verdict)
    assert re.fullmatch(f"lesson=ham {name}", lesson)
    assert re.fullmatch(f"lesson=forget {name}", forgotten)
    assert r'user="a\rb c=d"' in odd and odd.isprintable() and "private" not in odd


def test_gtube_is_spam(serve, cli, mail):
    message = (
        mail("ham")
        + b"XJS*C4JDBQADN1.NSBN3*2IDNEN*"
        + b"GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
    )
    stamped = cli("filter", input=message).stdout
    assert stamped.startswith(b"X-Spam-Flag: YES\n") and serve().spamc(message) == (0, stamped)


@pytest.mark.slow
def test_lessons_lead_to_a_refit(serve, model, mail, until):
    server, reader = serve("--allow-tell"), Classifier.load(model)
    first_fit = reader.revision[0]
    for _ in range(100):
        assert b"successfully" in server.spamc(mail("spam"), "-L", "spam")[1]
    until(lambda: server.is_spam(mail("spam")) and reader.revision[0] != first_fit, 120)


def test_a_staller_is_timed_out(serve):
    assert serve("--timeout", "0.2").ask(b"CHECK SP").startswith(b"SPAMD/1.1 75 ")


def test_stallers_cannot_take_every_place(serve, mail):
    server = serve("--timeout", "999", patch=few_files(128))
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(server.connect())
        assert server.is_spam(mail("spam"))


@pytest.mark.slow
def test_stallers_cannot_take_all_memory(serve, mail):
    server, data = serve("--timeout", "999", fresh=True), request(bytes(50 << 20))[:-1]
    with ExitStack() as stack:
        for _ in range(14):
            stack.enter_context(server.connect()).sendall(data)
        assert server.is_spam(mail("spam") + b"prize\n" * 2_000_000)
        assert server.megabytes("VmHWM") < 550


@pytest.mark.slow
def test_ten_thousand_requests_among_bad_clients(serve, mail):
    server = serve("--timeout", "5", fresh=True)
    messages = [mail(kind) for kind in ["spam", "ham"] * 5000]

    def ask(number):
        if number % 20 == 0:
            stallers.append(server.connect())
            with suppress(OSError), server.connect() as rude:
                rude.sendall(os.urandom(999) if number % 40 else request(messages[number]))
        return server.is_spam(messages[number])

    stallers = []
    with ThreadPoolExecutor(32) as pool:
        verdicts = list(pool.map(ask, range(2000)))
        warm = server.megabytes()
        verdicts += pool.map(ask, range(2000, 10_000))
    for staller in stallers:
        staller.close()
    assert verdicts == [True, False] * 5000
    assert server.megabytes() < warm + 10
    server.process.terminate()
    assert server.process.wait(30) == 0  # Though nobody has read its log.


@pytest.mark.slow
def test_sigterm_finishes_open_requests(serve, mail, until):
    patch = "from textdwv.delivery import spamd_server; spamd_server.CLOSING_SECONDS = 1.5"
    server, data = serve(patch=patch), request(mail("spam"))
    with server.connect() as connection, server.connect():
        connection.sendall(data[:50])
        server.process.send_signal(signal.SIGTERM)
        until(lambda: not server.path.exists())
        connection.sendall(data[50:])
        assert b"Spam: True" in connection.recv(99)
        assert server.process.wait(30) == 0


def test_only_a_stale_socket_is_replaced(serve, cli, model, mail):
    first = serve()
    assert first.path.stat().st_mode & 0o777 == 0o600
    assert "A server is listening" in cli("serve", "--socket", first.path, check=False).stderr
    assert "is no socket" in cli("serve", "--socket", model, check=False).stderr
    assert first.is_spam(mail("spam"))
    first.kill()
    assert serve().is_spam(mail("spam"))


def test_default_places(start, model, short_path, monkeypatch, program, mail):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(short_path))
    assert Running(start("serve"), short_path / "textdwv.sock", program).is_spam(mail("spam"))
    port = re.search(r"127\.0\.0\.1, port (\d+)", start("serve", "--port", 0).stderr.readline())[1]
    command = [program("spamc"), "-x", "-d", "127.0.0.1", "-p", port, "-y"]
    assert subprocess.check_output(command, input=mail("ham")) == b"TEXTDWV_HAM"


def test_the_starter_must_be_named_and_cannot_be_taught(cli, short_path):
    command = ["serve", "--socket", short_path / "socket"]
    assert "No model at" in cli(*command, check=False).stderr
    result = cli(*command, "--model", "starter", "--allow-tell", check=False)
    assert "cannot be changed" in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_every_process_follows_a_lesson_and_ends_with_the_first(serve, mail, until, ending):
    server, message = serve("--jobs", "3", "--allow-tell"), mail("ham")
    first = psutil.Process(server.process.pid)
    others = first.children()
    assert len(others) == 2 and not server.is_spam(message)
    assert b"successfully" in server.spamc(message, "-L", "spam")[1]
    first.suspend()  # So that another has to answer.
    try:
        assert server.is_spam(message)
    finally:
        first.resume()
    first.send_signal(ending)
    until(lambda: not any(map(_is_running, others)))


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
