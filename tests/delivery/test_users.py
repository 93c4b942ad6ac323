"""``serve --models``: each user's lessons, standing on the site's model."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.delivery.spamd_client import request
from textdwv import Classifier
from textdwv.delivery import service as service_module
from textdwv.delivery.service import Log, Service
from textdwv.text.parse import parse


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "above" / "users"


@pytest.fixture
def server(serve, folder):
    return serve("--models", folder, "--allow-tell")


@pytest.fixture
def service(model, folder):
    return Service(Classifier.load(model), str(folder), None, Log(), lambda _: None)


def tell(server, user, message, label):
    fields = "Remove: local" if label == "forget" else f"Set: local\r\nMessage-class: {label}"
    return server.ask(request(message, "TELL", f"User: {user}\r\n{fields}\r\n"))


def verdict(server, user, message):
    reply = server.ask(request(message, "SYMBOLS", f"User: {user}\r\n"))
    return reply.partition(b"TEXTDWV_")[2].split(b",")[0].decode()


def test_a_lesson_is_one_users_own(server, serve, model, folder, mail, cli):
    message, site = mail("ham"), model.read_bytes()
    assert b"DidRemove" not in tell(server, "ann", message, "forget")
    assert tell(server, "ann", b"", "spam").startswith(b"SPAMD/1.1 65 ")
    assert tell(server, "", message, "spam").startswith(b"SPAMD/1.1 65 ")
    assert verdict(server, "ann", message) == "HAM" and not any(folder.iterdir())
    assert b"DidSet" in tell(server, "ann", message, "spam")
    assert b"DidSet" in tell(server, "bob", mail("spam"), "spam")
    users = ["ann", "bob", "ANN", "cy", ""] * 40
    with ThreadPoolExecutor(16) as pool:
        verdicts = list(pool.map(lambda user: verdict(server, user, message), users))
    assert verdicts == ["SPAM", "HAM", "SPAM", "HAM", "HAM"] * 40
    assert model.read_bytes() == site

    server.kill()
    server, [file] = serve("--models", folder), folder.glob("ann-*.dwv")
    assert verdict(server, "ann", message) == "SPAM"
    assert parse(message).id in cli("examples", "--model", file, "--format", "jsonl").stdout
    cli("forget", "--id", parse(message).id, "--model", file)
    assert verdict(server, "ann", message) == "HAM"
    cli("senders", "block", "ham@example.org", "--model", file)
    assert [verdict(server, user, message) for user in ("ann", "bob")] == ["SPAM", "HAM"]
    file.unlink()
    assert verdict(server, "ann", message) == "HAM"


def test_any_name_gets_a_file_of_its_own(server, folder, mail):
    names = ["..", "../a", f"{folder.parent}/a", "a", "a/", "a\0", "-a", "~", "à", "ã", "x" * 5000]
    message = mail("ham")
    for name in names:
        assert verdict(server, name, message) == "HAM"
        assert b"DidSet" in tell(server, name, message, "spam")
        assert verdict(server, name, message) == "SPAM"
    assert list(folder.parent.iterdir()) == [folder]
    assert len(list(folder.glob("*.dwv"))) == len(names)
    assert all(path.stat().st_mode & 0o077 == 0 for path in (folder, *folder.iterdir()))


def test_a_damaged_file_fails_only_its_user(server, folder, mail):
    (folder / service_module.file_name("ann")).write_bytes(b"rubbish" * 99)
    assert server.ask(request(mail("ham"), fields="User: ann\r\n")).startswith(b"SPAMD/1.1 75 ")
    assert verdict(server, "bob", mail("spam")) == "SPAM"


def test_users_may_stand_on_the_starter(serve, folder, mail):
    server, message = serve("--model", "starter", "--models", folder, "--allow-tell"), mail("ham")
    assert b"DidSet" in tell(server, "ann", message, "spam")
    assert verdict(server, "ann", message) == "SPAM" != verdict(server, "bob", message)


def test_no_score_of_another_user_moves(service, mail, folder):
    probes = [mail(kind) for kind in ("ham", "spam", "Receipts")]
    service.learn([parse(mail("spam"))], ["spam"], "bob")

    def scores(user):
        rows = service.classify(probes * 2, [user] * 3 + ["ann"] * 3)
        return [row.scores for row in rows[:3]]

    before = {user: scores(user) for user in ("ann", "bob", "cy")}
    service.learn([parse(mail("ham")) for _ in range(5)], ["spam"] * 5, "ann")
    assert [user for user in before if scores(user) != before[user]] == ["ann"]
    assert (folder / service_module.file_name("ann")).stat().st_size < 50_000


@pytest.mark.parametrize("limit", [("MAX_OPEN_MODELS", 2), ("MAX_OPEN_BYTES", 1)])
def test_open_models_are_bounded(service, mail, monkeypatch, limit):
    monkeypatch.setattr(service_module, *limit)
    lessons = {user: mail("ham") for user in "abcde"}
    for user, message in lessons.items():
        service.learn([parse(message)], ["spam"], user)
    first = weakref.ref(service.classifier("a"))
    for user, message in lessons.items():
        assert service.classify([message], [user])[0].verdict == "spam"
    gc.collect()
    assert first() is None


def test_users_follow_the_site_and_keep_no_old_one(service, model, mail):
    message = mail("ham")
    for user in ("ann", "idle"):
        service.learn([parse(mail("spam"))], ["spam"], user)
        assert service.is_ready(user) and service.classify([message], [user])[0].verdict == "ham"
    old = weakref.ref(service.site.judge().scorer)
    Classifier.load(model).learn(message, "spam")
    assert service.is_ready("ann") and service.classify([message], ["ann"])[0].verdict == "spam"
    gc.collect()
    assert old() is None


def test_many_lessons_are_worked_out_beside_the_loop(service, mail):
    service.learn([parse(mail("spam")) for _ in range(200)], ["spam"] * 200, "ann")
    assert not service.is_ready("ann")
    service.classify([mail("ham")], ["ann"])
    assert service.is_ready("ann")
    service.learn([parse(mail("ham"))], ["ham"], "ann")
    assert not service.is_ready("ann")
