"""What programs pass for documents and labels."""

import numpy as np
import pandas as pd
import pytest

from textdwv import Classifier, Document, InputError

TEXTS = ["My parcel has not arrived", None, "Please refund my payment"]


@pytest.fixture(scope="module")
def routing(tickets):
    return Classifier.train(tickets)


def columns():
    import polars as pl
    import pyarrow as pa

    table = {"text": TEXTS}
    frames = [pd.DataFrame(table), pl.DataFrame(table), pa.table(table)]
    return [*frames, *(frame["text"] for frame in frames), np.array(TEXTS)[:, None]]


@pytest.mark.parametrize("number", range(7))
def test_a_column_gives_its_rows(routing, number):
    assert list(routing.classify(columns()[number])) == list(
        routing.classify([TEXTS[0], "", TEXTS[2]])
    )


def test_a_model_without_columns_refuses_a_table():
    model = Classifier.train(["a parcel", "a refund"], ["a", "b"])
    with pytest.raises(InputError, match="one column"):
        list(model.classify(pd.DataFrame({"text": TEXTS, "id": [1, 2, 3]})))


def test_a_table_is_read_by_the_models_column(routing):
    expected = list(routing.classify(TEXTS))
    for table in ({"text": TEXTS}, pd.DataFrame({"id": [1, 2, 3], "text": TEXTS})):
        assert list(routing.classify(table)) == expected


def test_results_print_briefly_and_hostile_text_stays_text(routing):
    why = routing.explain(b"Subject: <script>\x1b[2J parcel\n\nMy parcel has not arrived")
    assert repr(why.result).startswith("Result(verdict='shipping'") and len(repr(why)) < 400
    assert "\x1b" not in str(why) + repr(why) and why.summary[0] in str(why)
    page = why._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page and "has not arrived" in page


def test_spellings_of_a_label_are_one_label():
    labels = ["Work", "work", "Re\u00e7us", "Rec\u0327us", 1, 1.0]
    model = Classifier.train([f"text {n}" for n in "abcdef"], labels)
    assert model.labels == ("1", "Reçus", "Work")
    with pytest.raises(InputError, match="no label"):
        Classifier.train(["a", "b"], ["x", float("nan")])


def test_the_commonest_label_of_a_repeated_text_wins():
    model = Classifier.train(["reset it"] * 10 + ["pay up"], ["A", *"B" * 9, "A"])
    assert model.classify_one("reset it").label == "B"


def test_a_hand_built_document_survives_a_refit(tickets):
    model, document = (
        Classifier.train(tickets),
        Document("bücher-7", "a dark theme", subject="Wish"),
    )
    model.learn(document, "wish")
    model.refit()
    assert model.classify_one(document).verdict == "wish"
    nearest = model.explain(document).neighbours[0]
    assert (nearest.id, nearest.subject, nearest.excerpt) == ("bücher-7", "Wish", "a dark theme")


RECORDS = pd.DataFrame({"plan": ["pro", "free"], "body": ["It is down", "It is slow"]})


def test_one_column_by_name_and_a_row_of_pandas():
    model = Classifier.train(RECORDS, ["now", "later"], columns="body")
    assert model.columns == {"body": "text"}
    assert model.classify_one(RECORDS.iloc[1]).label == "later"
    with pytest.raises(InputError, match="'body' holds an object"):
        model.classify_one({"plan": "pro", "body": {"en": "It is down"}})


def test_objects_are_no_labels():
    with pytest.raises(InputError, match="A label is an object"):
        Classifier.train(RECORDS, [{"a": 1, "b": 0}, {"c": 1}])
