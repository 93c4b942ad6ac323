import csv
import datetime
import decimal
import gzip
import io
import json
import mailbox
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pandas
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from textdwv import Classifier, read
from textdwv.writing.output import Output
from textdwv.writing.tables import format_of, table_writer

FOOD, TRIP = "Soup and bread for lunch", "The train leaves the station"


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    path = tmp_path_factory.mktemp("topics") / "topics.dwv"
    texts = [f"{text} {n}" for n in range(20) for text in (FOOD, TRIP)]
    Classifier.train(texts, ["Food", "Trip"] * 20).save(path)
    return path


@pytest.fixture
def select(cli, topics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input=b"", **options):
        chosen = ["--keep", "food", "--threshold", 0, "--model", topics]
        return cli("select", *arguments, *chosen, input=input, **options)

    return run


@pytest.mark.parametrize(
    ("name", "head", "row", "encoding"),
    [
        ("t.jsonl", "", '{ "n":1.10,"text" : "%s \\u00e9é"}\r\n', "utf-8"),
        ("t.csv", "\ufeffsep=;\r\nMarch\r\nid;text\r\n", '007;"%s\n""é"""\r\n', "utf-8"),
        ("t.csv", "id,text\n", "1,%s à la café\n", "cp1252"),
        ("t.tsv", "\ufeffid\ttext\r\n", "1\t%s é\r\n", "utf-16-le"),
        ("t.txt", "", "__label__x %s\n", "utf-8"),
    ],
)
def test_rows_keep_their_bytes(select, name, head, row, encoding):
    Path(name).write_bytes((head + (row % TRIP + row % FOOD) * 600).encode(encoding))
    assert select(name).stdout == (head + row % FOOD * 600).encode(encoding)


def test_several_tables_share_a_header_or_a_directory(select):
    Path("a.csv").write_text(f"id,text\n1,{FOOD}")
    Path("b.csv.gz").write_bytes(gzip.compress(f"id,text\n2,{TRIP}\n3,{FOOD}\n".encode()))
    Path("c.json").write_text(json.dumps([{"text": TRIP}, {"text": FOOD, "n": [1]}]))
    assert select("a.csv", "b.csv.gz").stdout.decode() == f"id,text\n1,{FOOD}\n3,{FOOD}\n"
    refused = select("a.csv", "c.json", "-o", "out.csv", check=False)
    assert refused.returncode and b"DIRECTORY/" in refused.stderr
    assert sorted(os.listdir()) == ["a.csv", "b.csv.gz", "c.json"]
    select("b.csv.gz", "c.json", "-o", "out/")
    assert gzip.decompress(Path("out/b.csv.gz").read_bytes()).decode() == f"id,text\n3,{FOOD}\n"
    assert json.loads(Path("out/c.json").read_text()) == [{"text": FOOD, "n": [1]}]


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view()])
def test_parquet_and_arrow_keep_their_schema(select, kind):
    def table(texts, numbers):
        when = pa.array(numbers, pa.timestamp("ns"))
        return pa.table({"when": when, "text": pa.array(texts, kind)}, metadata={"by": "us"})

    whole, kept = table([TRIP, FOOD] * 1100, range(2200)), table([FOOD] * 1100, range(1, 2200, 2))
    with pa.ipc.new_file("t.arrow", whole.schema) as writer:
        writer.write_table(whole)
    assert pa.ipc.open_file(select("t.arrow").stdout).read_all().equals(kept, check_metadata=True)
    if kind == pa.string():
        parquet.write_table(whole, "t.parquet", row_group_size=700)
        assert parquet.read_table(io.BytesIO(select("t.parquet").stdout)).equals(kept)


def test_a_workbook(select):
    rows = [["text", "sum"], [TRIP, 1.0], [f"={FOOD}", 2.5]]
    with xlsxwriter.Workbook("t.xlsx", {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for n, row in enumerate(rows):
            sheet.write_row(n, 0, row)
    found = CalamineWorkbook.from_filelike(io.BytesIO(select("t.xlsx").stdout))
    assert found.get_sheet_by_index(0, load_merged_cells=False).to_python() == rows[::2]


def message(text):
    return f"From: a@example.org\nSubject: {text}\n\n{text}\nFrom here\n>From there\n".encode()


def test_an_mbox_keeps_its_envelopes_and_quoting(select):
    entries = [
        b"From u%d Tue Mar  3 10:15:00 2026\n%b\n"
        % (n, message(text).replace(b"\nFrom h", b"\n>From h"))
        for n, text in enumerate([FOOD, TRIP, FOOD])
    ]
    Path("box").write_bytes(b"".join(entries))
    assert (
        select("box").stdout
        == select("-", input=b"".join(entries)).stdout
        == b"".join(entries[::2])
    )
    for output in ("box", "other"):
        Path("other").write_bytes(entries[0])
        assert select("box", "-o", output, check=False).returncode
    assert (
        Path("box").read_bytes() == b"".join(entries) and Path("other").read_bytes() == entries[0]
    )


def test_a_maildir_gives_an_mbox_or_a_maildir(select):
    box = mailbox.Maildir("M")
    name = box.add_folder("Old").add(message(FOOD))
    box.add(message(TRIP))
    select("M", "-o", "out.mbox")
    assert [document.raw for document in read("out.mbox")] == [message(FOOD)]
    select("M", "-o", "out/")
    assert mailbox.Maildir("out/.Old", create=False).get_bytes(name) == message(FOOD)
    assert len(list(read("out"))) == 1
    assert b"exists already" in select("M", "-o", "out/", check=False).stderr
    assert select("-", input=message(FOOD)).stdout == message(FOOD)


def test_documents_are_copied(select):
    os.makedirs("d/sub")
    for name, text in {"d/a.txt": TRIP, "d/sub/b.html": f"<p>{FOOD}"}.items():
        Path(name).write_text(text)
    assert b"--output DIRECTORY/" in select("d", check=False).stderr
    select("d", "-o", "out/")
    assert [(str(p), p.read_text()) for p in Path("out").rglob("*.*")] == [
        ("out/sub/b.html", f"<p>{FOOD}")
    ]


def test_unsure_documents_are_kept_unless_dropped(cli, topics):
    lines = f"{FOOD}\nzzz qqq\n{TRIP}\n"
    command = ["select", "-", "--lines", "--model", topics, "--keep"]
    kept = cli(*command, "Food", input=lines)
    assert (kept.stdout, kept.stderr) == (
        f"{FOOD}\nzzz qqq\n",
        "Selected 2 of 3; 1 unsure were kept.\n",
    )
    assert cli(*command, "Food", "--unsure", "drop", input=lines).stdout == f"{FOOD}\n"
    assert cli(*command, "unsure", input=lines).stdout == "zzz qqq\n"
    assert "one of Food, Trip" in cli(*command, "Fod", input=lines, check=False).stderr


@pytest.mark.parametrize("command", [["classify"], ["select", "-", "--keep", "Food"]])
def test_each_line_is_answered_as_it_arrives(topics, command):
    arguments = [sys.executable, "-m", "textdwv", *command, "--lines", "--model", topics]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(3):
            process.stdin.write(f"{FOOD}\n".encode())
            process.stdin.flush()
            assert re.search(b"Food|Soup", process.stdout.readline())
        process.stdin.close()
    assert process.returncode == 0


def test_a_text_gets_its_best_scores_and_no_fields_of_mail(cli, rows, topics):
    command = ["classify", "--text", TRIP, "--top", 1, "--model", topics]
    (row,) = rows(*command)
    assert row["scores"] == {"Trip": row["confidence"]} and "sender" not in row
    header = cli(*command, "--format", "csv").stdout.splitlines()[0]
    assert header == "source,index,id,label,verdict,confidence,top1,top1_score,error"


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_kept_columns_make_a_file_that_trains(cli, rows, topics, tmp_path, monkeypatch, format):
    monkeypatch.chdir(tmp_path)
    texts = [f"={FOOD}", TRIP, "Hi"]
    Path("new.csv").write_text("\n".join(texts))
    Path("old.csv").write_text("text,label\n" + "".join(f"{text},Other\n" for text in texts))
    for name, labels in (("new.csv", ["Food", "Trip"]), ("old.csv", ["Other", "Other"])):
        options = ["--text-column", 1, "--keep-columns", "--format", format, "--model", topics]
        Path(f"out.{format}").write_text(cli("classify", name, *options).stdout)
        found = rows("show", "--labels", f"out.{format}")[-3:]
        assert [row["text"] for row in found] == texts
        assert [row["label"] for row in found[:2]] == labels


@pytest.mark.parametrize("command", [["classify"], ["select", "--keep", "Food"]])
def test_an_unreadable_file_fails_the_run_but_not_the_others(cli, topics, tmp_path, command):
    (tmp_path / "a.png").write_bytes(bytes(100))
    (tmp_path / "b.jsonl").write_text(json.dumps({"text": FOOD}))
    alone = cli(*command, tmp_path / "a.png", "--model", topics, check=False)
    assert (alone.returncode, alone.stdout, alone.stderr.count("\n")) == (1, "", 1)
    both = cli(*command, tmp_path / "a.png", tmp_path / "b.jsonl", "--model", topics, check=False)
    assert both.returncode == 1 and "a.png: Not mail" in both.stderr
    assert len(both.stdout.splitlines()) == 1


def test_what_precedes_damage_is_selected(select):
    rows = "".join(f"{n},{FOOD}\n" for n in range(300))
    Path("t.csv.gz").write_bytes(gzip.compress(f"id,text\n{rows}".encode())[:-8])
    result = select("t.csv.gz", check=False)
    assert (result.returncode, result.stdout.decode()) == (1, f"id,text\n{rows}")
    assert b"damaged" in result.stderr


def test_any_tag_matches(cli, rows, tmp_path):
    tags = {FOOD: ["food"], TRIP: ["trip"], f"{FOOD}. {TRIP}": ["food", "trip"]}
    examples = [{"text": f"{text} {n}", "labels": tags[text]} for n in range(20) for text in tags]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, examples)))
    cli("train", tmp_path / "t.jsonl")
    lines = "".join(f"{text}\n" for text in tags)
    found = rows("classify", "--lines", input=lines)
    assert [sorted(row["labels"]) for row in found] == list(tags.values())
    for keep in ("food", "trip"):
        selected = cli("select", "-", "--lines", "--keep", keep, input=lines).stdout
        assert selected.splitlines() == [text for text in tags if keep in tags[text]]
    table = cli("classify", tmp_path / "t.jsonl", "--format", "csv").stdout
    assert table.startswith("source,index,id,label,labels,verdict,")


def test_a_threshold_keeps_the_rows_whose_score_reaches_it(cli, rows, topics):
    words = [*FOOD.split(), *TRIP.split()]
    lines = "".join(" ".join(words[a:b]) + "\n" for a in range(5) for b in range(6, 11))
    scores = [
        row["scores"]["Food"] for row in rows("classify", "--lines", "--model", topics, input=lines)
    ]
    threshold = sorted(scores)[2]
    options = ["--keep", "Food", "--unsure", "drop", "--threshold", threshold, "--model", topics]
    kept = cli("select", "-", "--lines", *options, input=lines).stdout.splitlines()
    assert threshold < 0.5
    assert kept == [
        x for x, score in zip(lines.splitlines(), scores, strict=True) if score >= threshold
    ]
    model = Classifier.load(topics)
    assert [*model.filter(lines.splitlines(), "Food", unsure="drop", threshold=threshold)] == kept


@pytest.fixture(params=["select", "classify"])
def writing(request, cli, topics, select):
    """Either command, in a directory that holds the table in.jsonl."""
    Path("in.jsonl").write_text(json.dumps({"text": FOOD}) + "\n")
    shutil.copy(topics, "model.csv")

    def run(*arguments, **options):
        keep = ["--keep", "food"] if request.param == "select" else []
        words = [request.param, *arguments, *keep, "--model", str(topics)]
        if options.keys() <= {"check"}:
            return cli(*words, input=b"", check=options.get("check", False))
        command = [sys.executable, "-m", "textdwv", *words]
        return subprocess.run(command, capture_output=True, **options)

    return run


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_only_force_replaces_a_file_and_never_an_input_or_a_model(writing):
    os.symlink("in.jsonl", "soft.jsonl")
    os.link("in.jsonl", "hard.jsonl")
    os.mkdir("links")
    os.symlink("../old.jsonl", "links/a.jsonl")
    Path("old.jsonl").write_text(json.dumps({"text": TRIP}))
    before = contents()
    assert b"--force" in writing("in.jsonl", "-o", "old.jsonl").stderr
    for source, output, cause in [
        ("in.jsonl", "model.csv", b"a model"),
        ("in.jsonl", "soft.jsonl", b"inputs"),
        ("in.jsonl", "hard.jsonl", b"inputs"),
        ("-", "in.jsonl", b"inputs"),
        ("links", "old.jsonl", b"inputs"),
        ("links", "links/new.jsonl", b"inputs"),
    ]:
        with open("in.jsonl") as stdin:
            result = writing(source, "-o", output, "--force", stdin=stdin)
        assert result.returncode == 1 and cause in result.stderr
    assert contents() == before
    writing("in.jsonl", "-o", "old.jsonl", "--force", check=True)
    assert json.loads(Path("old.jsonl").read_text())["text"] == FOOD


def test_a_failure_leaves_the_old_output_and_empty_input_empties_it(writing):
    Path("cut.jsonl.gz").write_bytes(gzip.compress(Path("in.jsonl").read_bytes() * 9)[:-8])
    Path("empty.jsonl").touch()
    Path("old.jsonl").write_text("old")
    before = contents()
    assert (
        b"Left old.jsonl as it was" in writing("cut.jsonl.gz", "-o", "old.jsonl", "--force").stderr
    )
    assert contents() == before
    writing("empty.jsonl", "-o", "old.jsonl", "--force", check=True)
    writing("empty.jsonl", "-o", "new.parquet", check=True)
    assert Path("old.jsonl").read_text() == "" and len(parquet.read_table("new.parquet")) == 0


def test_a_table_without_rows_keeps_its_columns(writing):
    Path("t.csv").write_text("n,text\n")
    parquet.write_table(pa.schema({"n": pa.int8(), "text": pa.string()}).empty_table(), "t.parquet")
    writing("t.csv", "-o", "out.csv", check=True)
    writing("t.parquet", "-o", "out.parquet", check=True)
    assert Path("out.csv").read_text().endswith("n,text\n")
    assert parquet.read_schema("out.parquet").field("n").type == pa.int8()


def test_one_bad_input_costs_no_other(writing):
    bad = {
        "a.xlsx": b"PK\3\4\0",
        "b.parquet": b"PAR1\0",
        "c.json": b"[{",
        "d.zip": b"PK\3\4\0",
        "e.csv": b"a,b\n1,2",
    }
    for name, content in bad.items():
        Path(name).write_bytes(content)
    result = writing(*bad, "in.jsonl", "-o", "out.jsonl")
    assert result.returncode == 1 and all(f"{name}: ".encode() in result.stderr for name in bad)
    assert json.loads(Path("out.jsonl").read_text())["text"] == FOOD


def mode(path):
    return os.stat(path).st_mode & 0o777


def test_no_output_is_more_open_than_its_input(writing):
    os.mkdir("closed", 0o700)
    for name, own, expected in [
        ("in", 0o644, 0o644),
        ("a", 0o600, 0o600),
        ("closed/b", 0o644, 0o600),
    ]:
        Path(f"{name}.jsonl").write_text(json.dumps({"text": FOOD}))
        os.chmod(f"{name}.jsonl", own)
        writing(f"{name}.jsonl", "-o", f"{name[-1]}.csv", umask=0o002, check=True)
        assert mode(f"{name[-1]}.csv") == expected


def test_a_private_maildir_gives_a_private_one(select):
    mailbox.Maildir("M").add(message(FOOD))
    select("M", "-o", "out/", umask=0o022)
    assert {mode(path) for path in [Path("out"), *Path("out").rglob("*")]} == {0o700, 0o600}


def test_standard_output_is_no_input(select, topics):
    Path("t.csv").write_text(f"text\n{FOOD}\n")
    command = [
        sys.executable,
        "-m",
        "textdwv",
        "select",
        "t.csv",
        "--keep",
        "food",
        "--model",
        topics,
    ]
    with open("t.csv", "a") as same:
        assert subprocess.run(command, stdout=same, stderr=subprocess.PIPE).returncode == 1
    assert Path("t.csv").read_text() == f"text\n{FOOD}\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_files(select, topics, tmp_path, number):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.eml", message(FOOD))
    os.mkdir("tmp")
    command = [sys.executable, "-m", "textdwv", "select", "a.zip", "-", "--keep", "food"]
    with subprocess.Popen(
        [*command, "-o", "tmp/out.mbox", "--model", topics],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while len(os.listdir("tmp")) < 2 and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        process.send_signal(number)
        assert process.wait() == -number
    assert os.listdir("tmp") == []


READERS = {
    "parquet": pandas.read_parquet,
    "arrow": pandas.read_feather,
    "jsonl": lambda path: pandas.read_json(path, lines=True),
    "csv": pandas.read_csv,
    "tsv.gz": lambda path: pandas.read_csv(path, sep="\t"),
    "xlsx": lambda path: pandas.read_excel(path, engine="calamine"),
}


@pytest.mark.parametrize(
    ("source", "target"), list(zip(READERS, [*list(READERS)[2:], "parquet", "arrow"], strict=True))
)
def test_the_output_has_the_format_of_its_name(writing, source, target):
    rows = [{"n": n, "text": f'{FOOD}, "שלום\u200f"\n{n}', "sum": n + 0.5} for n in range(3)]
    with Output(f"t.{source}") as made:
        with made.open(compress=True) as file, table_writer(file, format_of(made.path)) as table:
            table.write(rows)
        made.commit()
    writing(f"t.{source}", "-o", f"out.{target}", check=True)
    found = READERS[target](f"out.{target}").astype({"n": int, "sum": float})
    assert found[list(rows[0])].to_dict("records") == rows


def test_parquet_keeps_its_types(writing):
    columns = {
        "text": [FOOD],
        "at": pa.array([1], pa.timestamp("ns", "UTC")),
        "until": pa.array([3_000_000], pa.date32()),
        "price": [decimal.Decimal("1.10")],
        "team": pa.array(["a"]).dictionary_encode(),
        "more": [{"image": b"\xff", "sizes": [1]}],
    }
    parquet.write_table(pa.table(columns), "t.parquet")
    writing("t.parquet", "-o", "out.parquet", check=True)
    assert parquet.read_table("out.parquet", columns=list(columns)).equals(pa.table(columns))


def test_late_rows_may_bring_columns_and_types(writing):
    rows = [{"text": FOOD, "a": None, "b": 1, "c": 1, "d": {}}] * 1100
    rows.append({"text": FOOD, "a": [1], "b": 2.5, "c": "x", "d": {"k": 1}, "e": True})
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    writing("t.jsonl", "-o", "out.parquet", check=True)
    first, *_, last = parquet.read_table("out.parquet", columns=list(rows[-1])).to_pylist()
    assert first == rows[0] | {"c": "1", "d": "{}", "e": None}
    assert last == rows[-1] | {"d": '{"k": 1}'}


def test_a_workbook_keeps_its_values(writing):
    values = [
        FOOD, datetime.timedelta(hours=36), datetime.date(2026, 3, 1), datetime.time(9, 30),
        datetime.datetime(2026, 3, 1, 9, 30), True, 1.5, "007", "{=1+1}", "=A1", "<r>a&b</r>",
    ]  # fmt: skip
    with open("t.xlsx", "wb") as file, table_writer(file, "xlsx") as table:
        table.write([dict(zip(["text", *"abcdefghij"], values, strict=True))])
    writing("t.xlsx", "-o", "out.xlsx", check=True)
    sheet = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1][-len(values) :] == values


def test_what_a_format_cannot_hold_is_refused(writing):
    Path("long.jsonl").write_text(json.dumps({"text": f"{FOOD} " * 2000}))
    before = contents()
    assert b"32,767" in writing("long.jsonl", "-o", "out.xlsx").stderr
    assert b".parquet" in writing("in.jsonl", "-o", "out.mbox").stderr
    assert contents() == before


def test_partitions_become_columns(writing):
    os.makedirs("t/team=a")
    parquet.write_table(pa.table({"text": [FOOD]}), "t/team=a/0.parquet")
    writing("t", "-o", "out.parquet", check=True)
    assert parquet.read_table("out.parquet")["team"].to_pylist() == ["a"]


def test_csv_is_copied_intact_and_other_text_is_no_formula(writing):
    Path("t.csv").write_text(f"phone,text\n+44 20 7946,{FOOD}\n")
    Path("t.jsonl").write_text(json.dumps({"note": "=1+1", "text": FOOD}))
    for name, cell in (("t.csv", "+44 20 7946"), ("t.jsonl", "'=1+1")):
        writing(name, "-o", "out.csv", "--force", check=True)
        assert next(csv.reader(Path("out.csv").read_text().splitlines()[1:]))[-2] == cell


def test_mail_is_selected_as_mail_and_classified_as_a_table(cli, select, topics):
    Path("a.eml").write_bytes(message(FOOD))
    assert b"as .csv" in select("a.eml", "-o", "out.csv", check=False).stderr
    select("a.eml", "-o", "out.mbox")
    assert len(mailbox.mbox("out.mbox")) == 1
    cli("classify", "out.mbox", "--text", TRIP, "--model", topics, "-o", "out.parquet")
    found = parquet.read_table("out.parquet", columns=["subject", "label"]).to_pydict()
    assert found == {"subject": [None, FOOD], "label": ["Trip", "Food"]}


def test_kept_columns_in_csv_are_complete_and_unchanged(select, topics):
    hebrew = "\u202bשלום\u202c \u200f(1)\r\n\x0c"
    rows = [{"text": FOOD}] * 1100 + [{"text": hebrew, "late": "\u200e"}]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, "-m", "textdwv", "classify", "t.jsonl", "--keep-columns"]
    command += ["--format", "csv", "--model", topics]
    with open("out.csv", "w+", newline="") as file:
        subprocess.run(command, stdout=file, check=True)
        file.seek(0)
        assert list(csv.reader(file))[-1][-2:] == [hebrew, "\u200e"]
    assert hebrew[:-3].encode() in subprocess.run(command, capture_output=True).stdout
