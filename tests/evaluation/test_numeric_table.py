import json

import pytest

from textdwv import InputError
from textdwv.evaluation.loading import Reader
from textdwv.sources.options import ReadOptions

ROWS = [(1200.5 + n * n, -0.25 * n, "ab"[n % 2]) for n in range(12)]


def table(header, line, cell=str):
    return header + "".join(
        line.format(x=cell(x), y=cell(y), label=label, n=n, code=n % 2) + "\n"
        for n, (x, y, label) in enumerate(ROWS)
    )


def german(number):
    return f"{number:_}".replace(".", ",").replace("_", ".").replace("-", "−")


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_text(content)
    return Reader(options=ReadOptions(**options)).read(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        table("x,y,label\n", "{x},{y},{label}"),
        table("", "{x},{y},{label}"),
        table("species\tx\ty\n", "{label}\t{x}\t{y}"),
        table("Messwerte 2024\n\nx;y;Art\n", "{x};{y};{label}\n;;", german),
        table("x,y,label\n", '"{x}","{y}",{label}', "{:,}".format),
        table("x,y,label\n", "{x},{y},{label}", "{:e}".format),
        table(",x,y,label\n", "{n},{x},{y},{label}"),
        table("Sample ID,x,y,name,Class\n", "7{n}3,{x},{y},p{n},{label}"),
        table("x,y,label\n1,?,a\n1,2,\n", "{x},{y},{label}"),
        "".join(json.dumps({"x": x, "y": y, "label": label}) + "\n" for x, y, label in ROWS),
    ],
)
def test_the_same_table_as_people_save_it(tmp_path, content):
    assert [(*row.values, row.label) for row in read(tmp_path, content).rows] == ROWS


@pytest.mark.parametrize("line", ["{x},{y},{code}", "{code},{x},{y}", "{x},{y},{code}.0"])
def test_unnamed_labels_may_be_numbers_at_either_end(tmp_path, line):
    rows = read(tmp_path, table("", line), "table.data").rows
    assert [(*row.values, row.label) for row in rows[:2]] == [
        (1200.5, 0, "0"),
        (1201.5, -0.25, "1"),
    ]


def test_the_options_for_labels_apply(tmp_path):
    content = table("x,bad,y\n", "{x},{code},{y}")
    assert read(tmp_path, content, label_column="BAD", spam_label="1").names[:2] == ["ham", "spam"]


@pytest.mark.parametrize(
    "content",
    [
        table("text,label\n", "word{n},{code}"),
        table("id,x,y,text,label\n", "{n},{x},{y},word{n},{label}"),
        table("x,y,said,label\n", "{x},{y},this is a sentence of some length {n},{label}"),
    ],
)
def test_texts_beside_numbers_are_texts(tmp_path, content):
    side = read(tmp_path, content)
    assert side.chunks and not side.rows


def test_columns_of_several_tables_match_by_name(tmp_path):
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    paths[0].write_text(table("x,y,label\n", "{x},{y},{label}"))
    paths[1].write_text(table("label,Y,X\n", "{label},{y},{x}"))
    paths[2].write_text(table("x,z,label\n", "{x},{y},{label}"))
    assert [(*row.values, row.label) for row in Reader().read(paths[:2]).rows] == ROWS * 2
    with pytest.raises(InputError, match="other columns"):
        Reader().read(paths)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (table("x;y;label\n1,234;1;a\n", "5;{code};{label}"), {}, "'1,234'.*decimal comma"),
        (table("x,y,label\n1,lots,a\n", "{x},{y},{label}"), {}, "'lots' in data row 1, column 'y'"),
        (table("x,y,label\n1,1e999,a\n", "{x},{y},{label}"), {}, "too large"),
        (table("x,y,label\n1,5,2,a\n", "{x},{y},{label}"), {}, "more cells"),
        (table("x,y\n", "{x},{y}"), {}, "--label-column"),
        (table("x,y,label\n", "{x},{y},{label}"), {"label_column": "z"}, "--label-column 'x'"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, **options)
