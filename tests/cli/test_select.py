import gzip
import io
import json
import mailbox
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from tests.cli.topics import FOOD, TRIP, message
from textdwv import Classifier, read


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
