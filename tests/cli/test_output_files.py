"""What -o may replace, and what it writes in each format."""

import csv
import datetime
import decimal
import gzip
import json
import mailbox
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from io import BytesIO
from pathlib import Path

import pandas
import pyarrow as pa
import pytest
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from tests.cli.topics import FOOD, TRIP, message
from textdwv.writing.output import Output
from textdwv.writing.tables import format_of, table_writer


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
    "xlsx.gz": lambda path: pandas.read_excel(
        BytesIO(gzip.decompress(Path(path).read_bytes())), engine="calamine"
    ),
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
