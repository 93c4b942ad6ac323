import json
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests.delivery.spamd_client import few_files
from textdwv import Classifier

TOKEN = "sixteen-letters-or-more"
MAIL = {"Content-Type": "message/rfc822"}
PAGE = (Path(__file__).parents[2] / "docs" / "http.md").read_text()


class Api:
    def __init__(self, process):
        self.process = process
        while not (found := re.search(r"http://127\.0\.0\.1:(\d+)", line := self.line())):
            assert line.startswith("Listening"), line
        self.port = int(found[1])
        self.description = self.call("/openapi.json")[1]

    def line(self):
        return self.process.stderr.readline()

    def call(self, path, body=None, headers=(), token=TOKEN):
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        if isinstance(body, dict):
            body = json.dumps(body)
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            assert response.headers["Content-Type"] == "application/json"
            return response.status, json.load(response)

    def ask(self, path, body=None, headers=()):
        """Return the answer to a good request, which must be as the description says."""
        status, answer = self.call(path, body, headers)
        assert status == 200, answer
        [operation] = self.description["paths"][path.partition("?")[0]].values()
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        Draft202012Validator(self.description | schema).validate(answer)
        return answer

    def verdicts(self, body, headers=(), path="/classify"):
        return [row["verdict"] for row in self.ask(path, body, headers)["results"]]

    def stall(self, length):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        head = "POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Type: message/rfc822\r\n"
        connection.sendall(f"{head}Content-Length: {length}\r\n\r\nSubject".encode())
        return connection


@pytest.fixture
def api(start, model, monkeypatch):
    monkeypatch.setenv("TEXTDWV_TOKEN", TOKEN)
    return lambda *options, **more: Api(start("serve", "--http", 0, *options, **more))


def test_rows_are_the_librarys(api, model, mail):
    server, library = api(), Classifier.load(model)
    validate(server.description)
    texts = ["cheap casino pills", "", "Grüße \x00 漢字", "half \ud83d pair", *map(str, range(300))]
    rows = server.ask("/classify", {"texts": texts})["results"]
    assert [row["index"] for row in rows] == list(range(len(texts)))
    for row, result in zip(rows, library.classify(texts), strict=True):
        assert (row["id"], row["verdict"]) == (result.id, result.verdict)
        assert row["scores"] == pytest.approx(result.scores, abs=1e-5)
    assert server.verdicts({"texts": []}) == []
    assert server.verdicts(mail("ham"), MAIL) == ["ham"]
    assert server.verdicts(iter([mail("spam"), b"prize\n" * 200_000]), MAIL) == ["spam"]
    assert server.ask("/health")["status"] == "ok"


def test_requests_in_one_batch_get_their_own_rows(api):
    server = api()
    requests = [[f"text {n} {m}" for m in range(n % 4)] for n in range(200)]

    def ids(texts):
        return [row["id"] for row in server.call("/classify", {"texts": texts})[1]["results"]]

    together = iter(ids([text for texts in requests for text in texts]))
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ids, requests)) == [[next(together) for _ in r] for r in requests]


def test_learn_explain_and_forget(api, mail, taught):
    server, message = api(), mail("ham")
    learned = server.ask("/learn?label=spam", message, MAIL)
    assert learned["changed"] == 1 and taught(message) == "spam"
    assert server.ask("/learn?label=spam", message, MAIL)["changed"] == 0
    [why] = server.ask("/explain", message, MAIL)["results"]
    assert why["verdict"] == "spam" and why["neighbours"][0]["id"] == learned["ids"][0]
    assert server.ask("/classify", message, MAIL)["results"][0]["reasons"] == ["taught"]
    assert server.ask("/forget", message, MAIL) == {"changed": 1}
    assert server.verdicts(message, MAIL) == ["ham"]
    [id] = server.ask("/learn?label=spma&new_label=true", message, MAIL)["ids"]
    assert server.verdicts(message, MAIL) == ["spma"]
    assert server.ask("/forget", {"ids": [id]}) == {"changed": 1}


@pytest.fixture
def tickets(tmp_path):
    bodies = [f"{text} {n}" for n in range(9) for text in ("late parcel", "my refund", "password")]
    records = [{"plan": "pro", "body": body} for body in bodies]
    Classifier.train(records, ["Post", "Money", "Login"] * 9).save(tmp_path / "tickets.dwv")
    return tmp_path / "tickets.dwv"


def test_records_take_a_threshold_and_top(api, tickets, mail):
    server, record = api("--model", tickets), {"id": 7, "plan": "pro", "body": "a late parcel"}
    [row] = server.ask("/classify", {"texts": [record], "top": 2, "threshold": 0})["results"]
    expected = Classifier.load(tickets).classify_one(record)
    assert (row["id"], row["verdict"]) == (expected.id, "Post")
    assert list(row["scores"]) == sorted(expected.scores, key=expected.scores.get)[:0:-1]
    assert server.verdicts({"texts": [record], "threshold": 1}) == ["unsure"]
    [why] = server.ask("/explain?top=1&threshold=1.", {"texts": [record]})["results"]
    assert (why["verdict"], len(why["neighbours"])) == ("unsure", 1)
    texts = {"texts": [record, "another one"]}
    ids = server.ask("/learn", texts | {"labels": ["money", "Wish"]})["ids"]
    assert server.verdicts(texts) == ["Money", "Wish"]
    assert server.ask("/forget", {"ids": ids[:1]}) == server.ask("/forget", texts) == {"changed": 1}
    assert "'plan'" in server.call("/classify", {"texts": [{"paln": "a", "body": "b"}]})[1]["error"]
    assert "plain text" in server.call("/learn?label=Post", mail("ham"), MAIL)[1]["error"]


def test_commas_part_tags_as_for_the_command(api, tmp_path):
    Classifier.train(["a lost card", "a fee"], [["card"], ["fee"]]).save(path := tmp_path / "t.dwv")
    server, body = api("--model", path), {"texts": ["a fee for my card"]}
    server.ask("/learn?label=card,fee", body)
    assert sorted(server.ask("/classify", body)["results"][0]["labels"]) == ["card", "fee"]


def test_users(api, mail, short_path):
    server, message = api("--models", short_path), mail("ham")
    assert server.call("/learn?label=spam", message, MAIL)[0] == 400
    server.ask("/learn?label=spam&user=ann", message, MAIL)
    for user, verdict in {"ann": "spam", "bob": "ham"}.items():
        for path in ("/classify", "/explain"):
            assert server.verdicts(message, MAIL, f"{path}?user={user}") == [verdict]


def test_only_classifying_is_open(api, mail, taught, monkeypatch):
    monkeypatch.delenv("TEXTDWV_TOKEN")
    server, message = api(), mail("ham")
    token = server.line().removeprefix("Token: ").strip()
    for path in ("/learn?label=spam", "/forget", "/explain"):
        assert server.call(path, message, MAIL, token=None)[0] == 401
        assert server.call(path, message, MAIL)[0] == 401
    for foreign in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
        assert server.call("/learn?label=spam", message, MAIL | foreign, token)[0] == 403
    assert taught(message) is None
    assert server.call("/classify", message, MAIL, token=None)[0] == 200
    assert server.call("/explain", message, MAIL, token)[0] == 200


def test_each_bad_request_gets_its_cause(api, model):
    server, one, before = api(), {"texts": ["a text"]}, model.read_bytes()
    for status, word, *request in [
        (400, "empty", "/classify", b""),
        (400, "not JSON", "/classify", b"Subject: a message without its type\n"),
        (400, "not JSON", "/classify", b'{"texts": ["\xff"]}'),
        (400, "not JSON", "/classify", b"[" * 200_000),
        (400, "object", "/classify", b'["a text"]'),
        (400, "texts", "/classify", {"text": "a text"}),
        (400, "texts", "/classify", {"texts": "a text"}),
        (400, "texts", "/classify", {"texts": [None]}),
        (400, "user", "/classify", one | {"user": 1}),
        (400, "label", "/learn", one),
        (400, "label", "/learn", one | {"labels": ["a", "b"]}),
        (400, "either", "/learn", one | {"label": "ham", "labels": ["spam"]}),
        (400, "'texts'", "/classify?texts=Hi", b"Subject: Hi", MAIL),
        (400, "threshold", "/classify?threshold=nan", one),
        (400, "label", "/learn", one | {"label": None}),
        (400, "label", "/learn", one | {"label": "a\nb"}),
        (400, "label", "/learn", one | {"label": "a" * 201}),
        (400, "label", "/learn", b'{"texts": ["a text"], "label": NaN}'),
        (400, "reserved", "/learn?label=unsure", b"Subject: Hi", MAIL),
        (400, "empty", "/learn?label=ham", b" ", MAIL),
        (400, "Did you mean 'spam'", "/learn?label=spma", b"Subject: Hi", MAIL),
        (400, "holds mail", "/learn", one | {"label": "ham"}),
        (400, "'treshold'", "/classify", one | {"treshold": 0.5}),
        (400, "'label'", "/classify?label=spam", one),
        (400, "threshold", "/classify?threshold=high", one),
        (400, "threshold", "/classify", one | {"threshold": 2}),
        (400, "top", "/classify", one | {"top": True}),
        (400, "ids", "/forget", {"ids": [1]}),
        (404, "/classify", "/predict", one),
        (404, "/classify", "/classify/", one),
        (405, "POST", "/classify"),
        (413, "10,000", "/classify", {"texts": [""] * 10_001}),
        (413, "100", "/explain", {"texts": [""] * 101}),
        (413, "bytes", "/classify", b"", {"Content-Length": str((8 << 20) + 1)}),
        (413, "bytes", "/classify", b"", MAIL | {"Content-Length": str((64 << 20) + 1)}),
        (415, "compressed", "/classify", one, {"Content-Encoding": "gzip"}),
    ]:
        got, answer = server.call(*request)
        assert got == status and word in answer["error"], (request[0], answer)
    assert model.read_bytes() == before


def test_what_is_not_http_gets_json_too(api):
    server = api()
    for data in (b"CHECK SPAMC/1.5\r\n\r\n", b"GET /health HTTP/1.1\r\nA: ".ljust(65_537, b"a")):
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(data)
            head, body = connection.makefile("rb").read().split(b"\r\n\r\n")
        assert b" 400 " in head and "64 KB" in json.loads(body)["error"]


@pytest.mark.slow
def test_stallers_are_bounded(api, mail, until):
    server, large = api("--timeout", "3"), {"Content-Length": str(1 << 20)}
    with ExitStack() as stack:
        stallers = [stack.enter_context(server.stall(64 << 20)) for _ in range(4)]
        assert server.verdicts(mail("spam"), MAIL) == ["spam"]
        assert server.call("/classify", b"", large)[0] == 503
        assert all(b" 408 " in staller.recv(99) for staller in stallers)
    assert server.verdicts(mail("spam") + b"prize\n" * 200_000, MAIL) == ["spam"]


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHost: loc"])
def test_silent_clients_stop_neither_server(api, mail, short_path, program, sent):
    server = api("--socket", short_path / "socket", "--timeout", "999", patch=few_files(256))
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(sent)
        command = [program("spamc"), "-x", "-y", "-t", "20", "-U", short_path / "socket"]
        assert b"TEXTDWV_SPAM" in subprocess.check_output(command, input=mail("spam"))
        assert server.ask("/learn?label=spam", mail("ham"), MAIL)["changed"] == 1
    server.process.terminate()
    assert len(server.process.stderr.read().splitlines()) == 2


def test_silent_clients_do_not_stop_the_review_page(start, model, mail, tmp_path):
    (tmp_path / "a.eml").write_bytes(mail("ham"))
    process = start("review", tmp_path / "a.eml", stdout=subprocess.PIPE, patch=few_files(256))
    port, path = re.search(r":(\d+)(/.*)", process.stdout.readline()).groups()
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", int(port))))
        connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=30)))
        connection.request("GET", path)
        assert connection.getresponse().status == 200
    process.terminate()
    assert "Traceback" not in process.stderr.read()


def test_a_silent_client_is_timed_out(api):
    with socket.create_connection(("127.0.0.1", api("--timeout", "0.1").port), 30) as connection:
        assert connection.recv(99) == b""


def test_a_broken_model_is_unhealthy_and_still_judges(api, model, mail):
    server = api()
    model.write_bytes(b"rubbish" * 999)
    assert server.call("/health")[0] == server.call("/learn?label=ham", mail("ham"), MAIL)[0] == 503
    assert server.verdicts(mail("spam"), MAIL) == ["spam"]


def test_the_starter_is_not_taught(api, mail):
    assert api("--model", "starter").call("/learn?label=ham", mail("ham"), MAIL)[0] == 409


@pytest.mark.parametrize("with_spamd", [False, True])
def test_sigterm_finishes_open_requests(api, with_spamd, short_path, mail, program):
    server = api(*["--socket", short_path / "socket"] * with_spamd)
    if with_spamd:
        server.ask("/learn?label=spam", message := mail("ham"), MAIL)
        command = [program("spamc"), "-x", "-y", "-U", short_path / "socket"]
        assert subprocess.check_output(command, input=message) == b"TEXTDWV_SPAM,TEXTDWV_TAUGHT"
    with server.stall(len("Subject: a")) as connection:
        server.ask("/health")
        server.process.send_signal(signal.SIGTERM)
        connection.sendall(b": a")
        assert b" 200 " in connection.recv(99)
    assert server.process.wait(30) == 0 and not any(short_path.iterdir())
    assert not re.search(f"Traceback|{TOKEN}", server.process.stderr.read())


def test_the_examples_for_curl(api, mail, program, tmp_path):
    program("curl")
    (tmp_path / "message.eml").write_bytes(mail("spam"))
    script = "".join(re.findall(r"(?ms)^```sh\n(# .*?)^```", PAGE)).replace("8025", str(api().port))
    output = subprocess.check_output(["sh", "-ec", f"export no_proxy=*\n{script}"], cwd=tmp_path)
    texts, message, health, lesson, why, forgotten = map(json.loads, output.splitlines())
    assert len(texts["results"]) == 2 and message["results"][0]["verdict"] == "spam"
    assert health["status"] == "ok" and why["results"][0]["verdict"] == "ham"
    assert lesson["changed"] == forgotten["changed"] == 1
