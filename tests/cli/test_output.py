import csv
import io
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from textdwv.cli.output import Format, Formatter
from textdwv.cli.terminal import fit

FIELDS = ("label", "confidence", "scores", "subject", "error")
ROW = {"label": "ham", "confidence": 0.75, "scores": {"ham": 0.75, "spam": 0.25}, "subject": "Hi"}


def written(format, *rows, kept=()):
    shown = ("label", "confidence", "subject")
    formatter = Formatter(format, FIELDS, shown, ("ham", "spam"), kept, 40, None, True, False)
    return (formatter.header() + pickle.loads(pickle.dumps(formatter)).rows(rows)).decode()


def test_table():
    assert written(Format.TABLE, ROW | {"subject": "漢" * 30}, ROW | {"error": "Big"}).split(
        "\n"
    ) == [
        "LABEL   CONFIDENCE  SUBJECT",
        "ham     0.750       " + "漢" * 9 + "…",
        "ham     0.750       [Big] Hi",
        "",
    ]


@given(st.text("a 漢한😀é\u0301"), st.integers(1, 12))
def test_cells_have_the_width_that_rich_measures(text, width):
    assert cell_len(fit(text, width)) == width


def test_json_lines_leave_out_what_is_absent():
    assert json.loads(written(Format.JSONL, ROW | {"error": None, "sender": "Ana"})) == ROW


def test_kept_columns_never_replace_ours():
    row = ROW | {"kept": {"label": "x", "input_label": "y", "n": "-5"}}
    assert written(Format.CSV, row, kept=tuple(row["kept"])).splitlines() == [
        "label,confidence,score_ham,score_spam,subject,error,input_input_label,input_label,n",
        "ham,0.75,0.75,0.25,Hi,,x,y,-5",
    ]
    record = json.loads(written(Format.JSONL, row, kept=("label",)))
    assert (record["label"], record["n"]) == ("ham", "-5")


@pytest.mark.parametrize("format", Format)
def test_no_control_character_is_written(format):
    hostile = "\x1b[2J\x07\x9b\x7f\r\0\u202e\ud800"
    text = written(format, ROW | {"subject": hostile, "kept": {hostile: hostile}}, kept=[hostile])
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "＝1"])
def test_no_csv_cell_is_a_formula(formula):
    row = ROW | {"subject": formula, "kept": {formula: formula}}
    header, cells = csv.reader(io.StringIO(written(Format.CSV, row, kept=[formula])))
    assert header[-1][0] == cells[-1][0] == cells[4][0] == "'"


def test_no_formula_appears_where_semicolons_separate():
    assert "a;'=1+1" in written(Format.CSV, ROW | {"subject": "a;=1+1"})
