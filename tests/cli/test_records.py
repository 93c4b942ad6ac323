"""A model remembers the columns that it was trained on."""

import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from textdwv import Classifier, InputError, read, read_labelled
from textdwv.sklearn import DWVTextClassifier

NAMES = ["channel", "product", "body"]
ROLES = {"channel": "field", "product": "field", "body": "text"}


def tickets(count, seed):
    """The product decides the team, and the long bodies name products at random."""
    rng, products = random.Random(seed), ["card", "loan", "mobile app"]
    words = [f"word{n}" for n in range(300)] + products * 10
    rows = [
        {
            "channel": rng.choice(["chat", "email", None]),
            "product": (product := rng.choice(products)),
            "body": " ".join(rng.choices(words, k=150)),
            "label": f"team {product[0]}",
        }
        for _ in range(count)
    ]
    return pd.DataFrame(rows)


TRAIN, TEST = tickets(120, 0), tickets(30, 1)


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    TRAIN.to_csv(folder / "train.csv", index=False)
    TEST[NAMES[::-1]].to_parquet(folder / "test.parquet")
    cli("train", "train.csv", "--text-column", ",".join(NAMES), "--model", "m.dwv", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def expected(rows, folder):
    return rows("classify", "test.parquet", "--model", "m.dwv", cwd=folder)


def assert_alike(results, expected):
    for result, row in zip(results, expected, strict=True):
        assert result.id == row["id"] and result.scores == pytest.approx(row["scores"], abs=1e-5)


def test_a_field_outweighs_its_words_in_a_long_text(expected):
    assert [row["label"] for row in expected] == list(TEST.label)


def test_the_commands_use_the_same_columns(cli, folder, tmp_path):
    Classifier.load(folder / "m.dwv").save(copy := tmp_path / "copy.dwv")

    def run(*arguments):
        return cli(*arguments, "--model", copy, cwd=folder)

    assert "Added 0 examples" in run("train", "train.csv", "--preset", "default").stderr
    assert Classifier.load(copy).columns == ROLES
    why = json.loads(run("explain", "test.parquet", "--index", 0, "--format", "jsonl").stdout)
    assert f"product = {TEST['product'][0]}" in [word["text"] for word in why["words"]]
    assert "Forgot 120" in run("forget", "train.csv").stderr


def test_a_missing_column_is_named(cli, folder):
    table = b"product,message\ncard,It is late\n"
    said = cli("classify", "-", "--model", folder / "m.dwv", input=table).stderr.decode()
    assert "fields from 'product'" in said and "lacks the model's column 'channel'" in said
    model = Classifier.load(folder / "m.dwv")
    for records in (TEST[NAMES[1:]], [{"chanel": "chat", "product": "card", "body": "Hi"}]):
        with pytest.raises(InputError, match="'channel'"):
            list(model.classify(records))
    assert model.classify_one({"body": "Hi"}) == model.classify_one("Hi")


def test_the_library_takes_records_and_frames(folder, expected):
    model, records = Classifier.load(folder / "m.dwv"), TEST.to_dict("records")
    table = pa.Table.from_pandas(TEST)
    documents = read(folder / "test.parquet", columns=model.columns)
    for form in (records, TEST, table, pl.from_arrow(table), table.to_pydict(), documents):
        assert_alike(model.classify(form), expected)
    kept = model.filter(TEST, "team c", unsure="drop", threshold=0)
    assert {row["product"] for row in kept} == {"card"}


def test_every_interface_trains_the_same_model(folder, expected):
    for model in (
        Classifier.train(TRAIN, TRAIN.label),
        Classifier.train(TRAIN.assign(n=1).to_dict("records"), TRAIN.label, columns=NAMES),
        Classifier.train(read_labelled(folder / "train.csv", text_column=",".join(NAMES))),
        (estimator := DWVTextClassifier().fit(TRAIN[NAMES], TRAIN.label)).model_,
    ):
        assert model.columns == ROLES
        assert_alike(model.classify(TEST), expected)
    assert estimator.score(TEST, TEST.label) == 1
    record = TEST.iloc[0].to_dict()
    assert model.learn(record, "other") and model.explain(record).verdict == "other"
    assert model.forget(record)


def test_an_older_model_keeps_its_examples(cli, folder, tmp_path):
    joined = ["\n\n".join(row.dropna()) for _, row in TRAIN[NAMES].iterrows()]
    Classifier.train(joined, TRAIN.label).save(old := tmp_path / "old.dwv")
    result = cli("train", folder / "train.csv", "--text-column", ",".join(NAMES), "--model", old)
    assert "Added 0 examples" in result.stderr and list(Classifier.load(old).columns) == NAMES


def test_an_export_of_tags_counts_each_example_once(cli, tmp_path):
    Classifier.train(["Late fee", "A fee"], [["late", "fee"], ["fee"]]).export(tmp_path / "x.dwv")
    shown = cli("info", "--model", tmp_path / "x.dwv", "--format", "table").stdout
    assert ["examples", "2"] in map(str.split, shown.splitlines())


@pytest.mark.parametrize("name", ["out.zip", "out.tar.gz", "out.db"])
def test_select_writes_no_table_under_an_archive_name(cli, folder, name):
    arguments = "select", "train.csv", "--keep", "team c", "--model", "m.dwv", "-o", name
    assert "Cannot write" in cli(*arguments, cwd=folder, check=False).stderr
    assert not (folder / name).exists()


@pytest.mark.parametrize(
    ("options", "cell", "labels"),
    [
        ([], "fee", {"fee"}),
        (["--tag-separator", "/"], "fee/late", {"fee", "late"}),
        (["--multi-label"], "fee; late", {"fee", "late"}),
        (["--single-label"], "fee#late", {"fee#late"}),
    ],
)
def test_a_model_remembers_how_its_labels_were_read(cli, tmp_path, options, cell, labels):
    def train(table, *options):
        cli("train", "-", "--model", tmp_path / "m.dwv", *options, input=table.encode())
        return set(Classifier.load(tmp_path / "m.dwv").labels)

    first = "text,label,team\nMy card broke,new,card\nA loan please,old,loan\n"
    train(first, "--label-column", "3", *options)
    later = f"Team,text,label\ncard,Lost my card,new\n{cell},A late fee,old\n"
    assert train(later) == {"card", "loan", *labels}
    assert "pin" in train("text,label\nA new card,card\nMy PIN is gone,pin\n")
    assert "fraud" in train("text,label,team\nA new PIN,old,card\nNot my payment,new,fraud\n")
    assert "Team" in train("text,team,x\nHi,a,card\nBye,b,Team\n", "--label-column", "x")


@pytest.mark.parametrize("name", ["label", "Label"])
def test_classified_rows_train_on_their_own_labels(cli, folder, tmp_path, name):
    table = f"body,{name}\nIt is late,mine\nIt broke,yours\n".encode()
    cli("classify", "-", "--model", folder / "m.dwv", "-o", tmp_path / "out.csv", input=table)
    assert [d.label for d in read_labelled(tmp_path / "out.csv")] == ["mine", "yours"]
