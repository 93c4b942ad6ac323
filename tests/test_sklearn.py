import doctest
import json
import pickle
from email import message_from_string
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from textdwv import Classifier
from textdwv.ensemble.names import COMBINERS
from textdwv.sklearn import DWVClassifier, DWVTextClassifier, TextVectorizer

TICKETS = Path(__file__).parents[1] / "corpora/tickets.csv"
TABLE = pd.read_csv(TICKETS)
QUERIES = ["Please refund my payment", "Where is my parcel?", "I forgot my password"]
ANSWERS = ["billing", "shipping", "login"]


def on_vectors():
    return make_pipeline(TextVectorizer(), DWVClassifier(metric="cosine"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator():
    results = check_estimator(DWVClassifier())
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("combiner", COMBINERS)
def test_predict_changes_nothing(combiner):
    X, y = load_iris(return_X_y=True)
    model = DWVClassifier(combiner=combiner).fit(X, y)
    before = pickle.dumps(model)
    assert model.score(X, y) > 0.9
    assert pickle.dumps(model) == before


def test_batches_do_not_change_the_scores(monkeypatch):
    X, y = load_iris(return_X_y=True)
    model = DWVClassifier().fit(X, y)
    whole = model.predict_proba(X)
    monkeypatch.setattr("textdwv.sklearn.numeric.BATCH_CELLS", 500)
    assert_array_equal(model.predict_proba(X), whole)


def test_the_pure_maximum_decides_as_the_nearest_member_does():
    rng = np.random.default_rng(0)
    X, y, queries = rng.random((60, 3)), rng.integers(3, size=60), rng.random((50, 3))
    owa, nearest, linear = (
        DWVClassifier(combiner=combiner, owa_weights=weights).fit(X, y).predict(queries).tolist()
        for combiner, weights in [("owa", [1]), ("nearest", None), ("owa", None)]
    )
    assert owa == nearest != linear


@pytest.mark.parametrize(
    "wrong",
    [
        {"resampler": "bag"}, {"combiner": "vote"}, {"metric": "l1"}, {"n_members": 0},
        {"sample_size": 20}, {"owa_weights": [1, -1]}, {"owa_weights": []},
    ],
)  # fmt: skip
def test_bad_parameters_are_value_errors(wrong):
    with pytest.raises(ValueError, match=r"Choose from|Give a|must be"):
        DWVClassifier(**wrong).fit([[0], [1]], [0, 1])


def test_grid_search_on_a_frame():
    X, y = load_iris(return_X_y=True, as_frame=True)
    grid = {"dwvclassifier__n_members": np.array([3, 9]), "dwvclassifier__sample_size": [None, 1]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), DWVClassifier()), grid, error_score="raise"
    )
    assert search.fit(X, y.astype("category")).best_score_ > 0.9


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (DWVTextClassifier(), {"n_members": np.array([3, 5]), "random_state": [None]}),
        (on_vectors(), {"textvectorizer__views": ["stems", ("words", "grams")]}),
        (make_pipeline(TextVectorizer(), LinearSVC()), {"textvectorizer__class_ratios": [True]}),
    ],
)
def test_grid_search_clone_and_pickle_on_text(model, grid):
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(TABLE.text, TABLE.label)
    assert pickle.loads(pickle.dumps(search)).predict(QUERIES).tolist() == ANSWERS
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(QUERIES)


@pytest.mark.parametrize("make", [DWVTextClassifier, on_vectors])
def test_every_form_of_column_gives_the_same_scores(make):
    texts, labels = [*TABLE.text, "", "404"], [*TABLE.label, "bug", "bug"]
    expected = make().fit(texts, labels).predict_proba(texts)
    holed = pd.Series([*TABLE.text, None, "404"], index=range(50, 0, -1))
    mixed = np.array([*TABLE.text, np.nan, 404], object)
    for X in (holed, holed.astype("string"), holed.to_frame(), mixed, np.array(texts)[:, None]):
        assert_allclose(make().fit(X, pd.Series(labels)).predict_proba(X), expected)


@pytest.mark.parametrize("make", [DWVTextClassifier, on_vectors])
def test_parsed_messages_are_documents(make):
    def mail(texts):
        return [message_from_string(f"To: ann@example.org\nSubject: Help\n\n{x}") for x in texts]

    assert make().fit(mail(TABLE.text), TABLE.label).predict(mail(QUERIES)).tolist() == ANSWERS


def test_a_whole_table_does_not_give_away_its_labels():
    assert DWVTextClassifier().fit(TABLE, TABLE.label).model_.columns == {"text": "text"}
    with pytest.raises(ValueError, match="one column"):
        on_vectors().fit(TABLE, TABLE.label)


@pytest.mark.parametrize("make", [DWVTextClassifier, on_vectors])
@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ("one text", ["a"], "in a list"),
        (message_from_string("To: a\nCc: b\n\nHello"), ["a", "b"], "in a list"),
        (["a b", "c d"], ["a", None], "no label"),
        (["a b", "c d"], ["a", "b", "a"], "3"),
    ],
)
def test_bad_text_input(make, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        make().fit(X, y)


@pytest.mark.parametrize(
    "names",
    [
        [10, 2, -1, 0],
        [1.0, 20.0, 3.0, 4.0],
        [True, False, False, False],
        ["Junk", "Ham", "Other", "k"],
        ["junk", "spam", "SPAM", " spam"],
        ["unsure", "", "None", "nan"],
    ],
)
def test_any_labels_keep_their_columns(names):
    renamed = dict(zip([*ANSWERS, "bug"], names, strict=True))
    model = DWVTextClassifier().fit(TABLE.text, [renamed[label] for label in TABLE.label])
    assert model.classes_.tolist() == sorted(set(names))
    assert model.predict(QUERIES).tolist() == names[:3]
    assert_allclose(model.predict_proba(QUERIES).sum(axis=1), 1)


@pytest.mark.parametrize("preset", ["default", "classic"])
def test_the_command_the_library_and_the_estimator_agree(in_process, tmp_path, preset):
    table = TABLE.replace({"label": {"billing": "Junk", "bug": "Ham"}})
    table.to_csv(tmp_path / "train.csv", index=False)
    pd.DataFrame({"text": QUERIES}).to_csv(tmp_path / "new.csv", index=False)
    in_process("train", tmp_path / "train.csv", "--preset", preset)
    rows = in_process("classify", tmp_path / "new.csv").stdout.splitlines()
    scores = [json.loads(row)["scores"] for row in rows]
    library = Classifier.train(table.text, table.label, preset=preset).classify(QUERIES)
    assert [result.scores for result in library] == [pytest.approx(row) for row in scores]
    estimator = DWVTextClassifier(preset).fit(table.text, table.label)
    assert estimator.classes_.tolist() == ["Ham", "Junk", "login", "shipping"]
    columns = [[row[name] for name in ("ham", "Junk", "login", "shipping")] for row in scores]
    assert_allclose(estimator.predict_proba(QUERIES), columns, atol=1e-9)


def test_vectors_are_scikit_learns_tf_idf_of_the_stems():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = ["red cat red hat", "red dog", "big dog big big cat", "old hat"]
    queries = ["red red fox cat", "dog"]
    ours, theirs = TextVectorizer("stems").fit(texts), TfidfVectorizer(sublinear_tf=True).fit(texts)
    assert ours.transform(queries).shape == theirs.transform(queries).shape
    products = [(v.transform(queries) @ v.transform(texts).T).toarray() for v in (ours, theirs)]
    assert_allclose(*products, atol=1e-6)


def test_vectors_are_compact_and_of_unit_length():
    vectorizer = TextVectorizer(("words", "grams"), max_features=100)
    vectors = vectorizer.fit_transform([*TABLE.text, ""]).toarray()
    assert vectors.shape[1] == len(vectorizer.get_feature_names_out()) <= 200
    assert vectors.any(axis=0).all()
    assert_allclose(np.linalg.norm(vectors, axis=1), [1] * len(TABLE) + [0])


def test_a_text_column_beside_others():
    columns = make_column_transformer((TextVectorizer(), ["text"]), ("passthrough", ["age"]))
    model = make_pipeline(columns, DWVClassifier()).fit(TABLE.assign(age=1), TABLE.label)
    assert model.predict(pd.DataFrame({"text": QUERIES, "age": 1})).tolist() == ANSWERS


def test_one_cell_of_an_array_is_not_several_documents():
    with pytest.raises(ValueError, match="in a list"):
        TextVectorizer().fit(np.array(["one text"])[0])


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_polars_and_arrow_columns_with_missing_values(library):
    module = pytest.importorskip(library)
    data = {"text": [*TABLE.text, None], "label": [*TABLE.label, "bug"]}
    table = module.table(data) if library == "pyarrow" else module.DataFrame(data)
    expected = DWVTextClassifier().fit(*data.values()).predict_proba(data["text"])
    for X in (table["text"], table.select(["text"])):
        assert_allclose(DWVTextClassifier().fit(X, table["label"]).predict_proba(X), expected)
        assert TextVectorizer().fit_transform(X)[-1].nnz == 0
    with pytest.raises(ValueError, match="no label"):
        DWVTextClassifier().fit(table["label"], table["text"])


def test_sample_weights_on_text():
    plain = DWVTextClassifier().fit(TABLE.text, TABLE.label).predict_proba(QUERIES)

    def weighted(*extra):
        texts = [*TABLE.text, "Please refund my payment today"]
        weights = [3] * len(TABLE) + list(extra)
        return DWVTextClassifier().fit(texts, [*TABLE.label, "bug"], weights).predict_proba(QUERIES)

    assert_allclose(weighted(0), plain, atol=1e-4)
    assert plain[0, 1] < weighted(0.5)[0, 1] < weighted(30)[0, 1]


@pytest.mark.parametrize("wrong", [[1, 2], [-1] * 48, [0] * 48, [np.nan] * 48])
def test_bad_sample_weights(wrong):
    with pytest.raises(ValueError, match="weight"):
        DWVTextClassifier().fit(TABLE.text, TABLE.label, wrong)


def test_class_weights_multiply_the_odds():
    some = TABLE[(TABLE.label == "bug") | (TABLE.label == "login") & (TABLE.index < 30)]
    plain, doubled, balanced = (
        DWVTextClassifier(class_weight=weights)
        .fit(some.text, some.label)
        .decision_function(QUERIES)
        for weights in (None, {"login": 2}, "balanced")
    )
    assert_allclose(doubled - plain, np.log(2))
    assert_allclose(balanced - plain, np.log(12 / (len(some) - 12)))
    with pytest.raises(ValueError, match="class_weight"):
        DWVTextClassifier(class_weight={"logn": 2}).fit(some.text, some.label)


@pytest.mark.parametrize("on_text", [True, False])
def test_partial_fits_add_up_to_one_fit(on_text):
    X, y = (
        (TABLE.text.to_numpy(), TABLE.label.to_numpy()) if on_text else load_iris(return_X_y=True)
    )
    model = DWVTextClassifier() if on_text else DWVClassifier()
    for n, label in enumerate(np.unique(y)[::-1]):
        model.partial_fit(X[y == label], y[y == label], classes=None if n else np.unique(y))
        assert model.predict_proba(X).shape == (len(y), len(set(y)))
    assert_allclose(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X))


def test_jobs_change_no_score():
    texts = [*TABLE.text] * 8
    one, two = (DWVTextClassifier(n_jobs=n).fit(TABLE.text, TABLE.label) for n in (None, 2))
    assert_allclose(one.decision_function(texts), two.decision_function(texts))


@pytest.mark.parametrize("y", [TABLE.label, TABLE.label.factorize()[0]])
def test_a_label_taught_to_the_model_joins_the_classes(y):
    model = DWVTextClassifier().fit(TABLE.text, y)
    usual = model.predict(QUERIES).tolist()
    model.model_.learn(text := "Are you hiring engineers?", "jobs")
    assert model.classes_[-1] == "jobs" and model.predict([*QUERIES, text]).tolist() == [
        *usual,
        "jobs",
    ]
    assert_allclose(model.predict_proba([text]).sum(), 1)


def test_the_documented_examples(monkeypatch):
    monkeypatch.chdir(TICKETS.parents[1])
    failed, tried = doctest.testfile("docs/estimators.md", module_relative=False)
    assert tried > 5 and not failed


def test_precision_sets_the_verdicts_and_each_tag_s_own_threshold():
    rng, names = np.random.default_rng(0), ["clear", "vague"]
    has = rng.random((400, 2)) < 0.4
    told = has ^ (rng.random((400, 2)) < [0.02, 0.15])
    texts = [
        " ".join([*np.compress(row, names), *(f"w{n}" for n in rng.integers(300, size=6))])
        for row in told
    ]
    model = clone(DWVTextClassifier(precision=0.9)).fit(texts[:300], has[:300].astype(int))
    assert model.model_.settings.precision == 0.9
    assert len(set(map(model.model_.judge().limit, "01"))) == 2
    given = [[tag in row.labels for tag in "01"] for row in model.model_.classify(texts[300:])]
    assert_array_equal(model.predict(texts[300:]), given)
    assert_array_equal(model.decision_function(texts[300:]) >= 0, given)
