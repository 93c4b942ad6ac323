"""No acknowledged lesson is lost, and the model always opens."""

import gc
import multiprocessing
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest

from textdwv import Classifier, ModelError
from textdwv.model.storage.store import open_store
from textdwv.model.training import train
from textdwv.text.parse import parse

FORK = multiprocessing.get_context("fork")  # Without start-up, kills land in the real work.


def message(name, size=20):
    return f"Subject: {name}\n\n{random.Random(name).randbytes(size).hex(' ', 4)}\n".encode()


def stored(path):
    """Check the file, and return the label of each example."""
    Classifier.load(path).classify_one("Does it open?")
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return dict(db.execute("SELECT id, label FROM examples"))


def refused(result, cause):
    return result.returncode == 1 and result.stderr.count("\n") == 1 and cause in result.stderr


@pytest.mark.parametrize("exists", [True, False])
def test_eight_learn_commands_at_once(cli, path, exists):
    before = stored(path) if exists else {}
    path = path if exists else path.parent / "new" / "first.dwv"
    label = "ham" if exists else "spam"
    lessons = [message(f"lesson {n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda raw: cli("learn", label, "-", "--model", path, input=raw), lessons))
    assert stored(path) == before | {parse(raw).id: label for raw in lessons}


def test_eight_processes_create_teach_and_forget_at_once(tmp_path):
    path, start = tmp_path / "model.dwv", FORK.Barrier(8)

    def work(worker):
        start.wait()
        model = Classifier.load(path, create=True, auto_refit=False)
        for n in range(6):
            assert model.learn(message(f"{worker} {n}"), "ham")
            assert n % 2 or model.forget(message(f"{worker} {n}"))

    workers = [FORK.Process(target=work, args=[worker]) for worker in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 8
    assert len(stored(path)) == 8 * 3


def is_writing(path):
    try:
        return os.path.getsize(f"{path}-wal") > 0
    except FileNotFoundError:
        return False


@pytest.mark.slow
def test_a_hundred_kills(trained, tmp_path):
    rng, log = random.Random(0), tmp_path / "acknowledged"
    acknowledged = 0

    def work(round):
        gc.disable()  # A collection would copy every page of the test runner, at each fork.
        model = Classifier.load(path, auto_refit=False)
        for n in count():
            new = [parse(message(f"{round} {n} {half}")) for half in "ab"]
            if round % 2:
                train(open_store(path), [[(new[0], "ham"), (new[1], "spam")]], {})
            else:
                model.learn(new[0], "taught")
            with log.open("a") as file:
                file.write(f"{new[0].id}\n")

    for round in range(100):
        if round % 10 == 0:  # Start afresh, since every lesson makes the later fits slower.
            trained.save(path := tmp_path / f"{round}.dwv")
            log.write_text("")
        worker = FORK.Process(target=work, args=[round])
        worker.start()
        while worker.is_alive() and not is_writing(path):
            time.sleep(0.0002)
        time.sleep(rng.choice([0.002, 0.02, 0.15]) * rng.random())
        worker.kill()
        worker.join()
        assert worker.exitcode == -9
        labels = stored(path)
        assert set(log.read_text().split()) <= labels.keys()
        fitted = open_store(path).summary()[0]["fitted"]
        assert fitted["ham"] == fitted["spam"] == list(labels.values()).count("ham")
        acknowledged += bool(log.read_text())
    assert acknowledged


def test_a_file_size_limit(cli, path, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    before, big = stored(path), tmp_path / "big.eml"
    big.write_bytes(message("big", 50_000))
    for arguments in (["learn", "ham", big], ["train", f"ham={big}"]):
        result = cli(*arguments, "--model", path, preexec_fn=limit, check=False)
        assert refused(result, "Cannot write the model"), result.stderr
        assert stored(path) == before
    fresh = tmp_path / "fresh.dwv"
    result = cli("learn", "ham", big, "--model", fresh, preexec_fn=limit, check=False)
    assert refused(result, "disk space"), result.stderr
    cli("learn", "ham", big, "--model", fresh)


@pytest.fixture
def small_disk(tmp_path, path):
    folder, size = tmp_path / "disk", path.stat().st_size + (1 << 20)
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting is not allowed")
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_a_full_disk(path, small_disk):
    path = shutil.copy(path, small_disk)
    model, taught = Classifier.load(path, auto_refit=False), []
    with pytest.raises(ModelError, match="disk space"):
        for n in range(1000):
            model.learn(message(str(n), 20_000), "ham")
            taught.append(message(str(n), 20_000))
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(1 << 21))
    with pytest.raises(ModelError, match="disk space"):
        model.refit()
    assert {result.verdict for result in Classifier.load(path).classify(taught)} == {"ham"}
    (small_disk / "filler").unlink()
    assert len(stored(path)) == 60 + len(taught)


def test_a_read_only_directory(model, path, read_only):
    model.learn(message("not yet worked out"), "ham")
    text = message("x").decode()
    with read_only(path.parent) as run:
        assert '"verdict"' in run("classify", "-", "--model", path, input=text).stdout
        for target in (path, path.with_name("new.dwv")):
            result = run("learn", "ham", "-", "--model", target, input=text)
            assert refused(result, "Check permissions")


def test_a_failed_save_or_train_leaves_no_file(cli, path, small_disk, pytestconfig):
    (small_disk / "filler").write_bytes(bytes(1 << 21))
    with pytest.raises(ModelError, match="disk space"):
        Classifier.load(path).save(small_disk / "backup.dwv")
    source = pytestconfig.rootpath / "corpora/labelled"
    assert cli("train", source, "--model", small_disk / "new.dwv", check=False).returncode == 1
    assert not list(small_disk.glob("*.dwv")) + list(small_disk.glob("*-draft"))


def test_forget_on_a_full_disk_tells_the_truth(path, small_disk, labelled):
    model = Classifier.load(shutil.copy(path, small_disk), auto_refit=False)
    with pytest.raises(ModelError, match=r"Forgot 1, but copies .* disk space"):
        model.forget(labelled[0])
    assert model.example(labelled[0].id) is None


def test_a_damaged_preset_is_one_line(cli, path):
    path.write_bytes(path.read_bytes().replace(b'"default"', b'"defaulx"'))
    for command in ("info", "train"):
        assert refused(cli(command, "--model", path, check=False), "settings are damaged")


def test_a_failed_refit_shows_in_info_and_at_the_next_lesson(cli, path, tmp_path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE examples SET record = x'00' WHERE rowid = 1")
    for n in range(30):
        (tmp_path / f"{n}.eml").write_bytes(message(f"lesson {n}"))
    cli("learn", "ham", *tmp_path.glob("*.eml"), "--model", path)
    deadline = time.monotonic() + 120
    while "refit_failed" not in open_store(path).facts() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert "The last refit failed" in cli("info", "--model", path).stdout
    assert b"is damaged" in cli("learn", "ham", "-", "--model", path, input=message("x")).stderr


@pytest.mark.parametrize("kept", [0.00001, 0.01, 0.5, 0.99])
def test_a_truncated_file(path, kept):
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(ModelError, match=r"damaged|not a textdwv model"):
        Classifier.load(path)


@pytest.mark.parametrize("junk", [b"\xff", b"]"])
@pytest.mark.parametrize("place", [b'"preset"', b'{"classes"', b"CREATE TABLE facts"])
def test_damaged_text(path, place, junk):
    path.write_bytes(path.read_bytes().replace(place, junk + place[1:]))
    with pytest.raises(ModelError, match="damaged"):
        Classifier.load(path)


def test_a_damaged_fit_is_noticed_and_train_mends_it(cli, trained, path, sample):
    with closing(sqlite3.connect(path)) as db, db.blobopen("arrays", "data", 0) as blob:
        blob[0] ^= 1
    with pytest.raises(ModelError, match="Refit it with 'textdwv train'"):
        Classifier.load(path)
    cli("train", "--model", path)
    expected = trained.classify_one(sample[3]).scores
    assert Classifier.load(path).classify_one(sample[3]).scores == pytest.approx(expected)


def test_a_newer_format_is_refused(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ModelError, match="newer textdwv"):
        Classifier.load(path)


def test_a_deleted_models_journal_does_not_enter_a_new_one(model, path, sample):
    journal = path.with_name("mail.dwv-wal")
    with open_store(path).database.reading():
        model.learn(sample[0], "ham")
        left = journal.read_bytes()
    path.unlink()
    journal.write_bytes(left)
    assert Classifier.load(path, create=True).labels == ()


def test_the_file_and_its_journal_are_private(tmp_path, sample):
    path, mask = tmp_path / "models" / "a?b#c%20.dwv", os.umask(0)
    try:
        model = Classifier.load(path, create=True)
        with open_store(path).database.reading():
            model.learn(sample[0], "ham")
            assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600] * 3
    finally:
        os.umask(mask)
    assert list(path.parent.iterdir()) == [path]


def test_a_reader_does_not_wait_for_a_writer(path, trained, sample, monkeypatch):
    monkeypatch.setattr("textdwv.model.storage.database.WAIT_SECONDS", 0)
    with open_store(path).database.writing() as db:
        db.execute("UPDATE arrays SET data = zeroblob(200000)")  # More than SQLite's cache.
        assert Classifier.load(path).classify_one(sample[0]) == trained.classify_one(sample[0])


def test_an_open_model_follows_another_process(cli, model, path, sample):
    assert model.classify_one(sample[0]).verdict == "ham"
    cli("learn", "spam", "-", "--model", path, input=sample[0].raw)
    assert model.classify_one(sample[0]).verdict == "spam"
