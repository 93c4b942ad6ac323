import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from textdwv import Classifier
from textdwv.encoders.encoder import Encoder
from textdwv.encoders.files import EXAMPLE
from textdwv.errors import InputError

POOLING, GENERAL = "1_Pooling/config.json", "config_sentence_transformers.json"
PROMPTED = {"prompts": {"query": "ask ", "passage": "box "}}


def mean(*words):
    return lambda s: sum(s[word] for word in words)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, mean("[CLS]", "late", "[UNK]", "[SEP]")),
        ({POOLING: {"pooling_mode_cls_token": True}}, mean("[CLS]")),
        ({POOLING: {"pooling_mode": "lasttoken"}}, mean("[SEP]")),
        (
            {POOLING: {"pooling_mode_max_tokens": True}},
            lambda s: np.max([s["[CLS]"], s["late"], s["[UNK]"], s["[SEP]"]], axis=0),
        ),
        (
            {POOLING: {"pooling_mode_weightedmean_tokens": True}},
            lambda s: s["[CLS]"] + 2 * s["late"] + 3 * s["[UNK]"] + 4 * s["[SEP]"],
        ),
        ({GENERAL: PROMPTED}, mean("[CLS]", "ask", "late", "[UNK]", "[SEP]")),
        ({GENERAL: PROMPTED, POOLING: {"include_prompt": False}}, mean("late", "[UNK]", "[SEP]")),
        ({"sentence_bert_config.json": {"max_seq_length": 3}}, mean("[CLS]", "late", "[SEP]")),
        (
            {"sentence_bert_config.json": {"do_lower_case": True}},
            mean("[CLS]", "late", "parcel", "[SEP]"),
        ),
    ],
)
def test_a_folder_is_run_as_its_configuration_says(export, states, files, expected):
    found = Encoder.of(export(files)).vectors(["refund", "late Parcel", "", "money box late"])
    assert_allclose(found[1], expected(states) / np.linalg.norm(expected(states)), atol=1e-6)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"onnx/model.onnx": None}, "has no model.onnx"),
        ({"onnx/model.onnx": b"version https://git-lfs"}, "Cannot run the encoder"),
        ({"onnx/model.onnx": b""}, "Cannot run the encoder"),
        ({"tokenizer.json": None}, "has no tokenizer.json"),
        ({POOLING: b"{"}, "damaged"),
        ({POOLING: {"pooling_mode": "median"}}, "unknown pooling"),
        ({"modules.json": [{"type": "models.Dense", "path": "2_Dense"}]}, "layers after"),
    ],
)
def test_an_unusable_folder_is_one_line(export, files, cause):
    with pytest.raises(InputError, match=cause) as error:
        Encoder.of(export(files)).vectors(["refund"])
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("choice", ["./no-such-folder", 7, b"name"])
def test_what_is_no_encoder(choice):
    with pytest.raises(InputError, match="encoder"):
        Encoder.of(choice)


@pytest.mark.parametrize("answer", [[[np.nan, 1]], [[1, 2], [3, 4]], [1.0], None, [[]], ["a"]])
def test_an_object_must_give_a_row_of_numbers_for_each_text(answer):
    with pytest.raises(InputError, match="one row of finite numbers"):
        Encoder.of(type("Odd", (), {"encode": lambda self, texts: answer})())


def test_a_prompt_that_only_the_card_names(export, states):
    card = b'Each input text should start with "ask: " or "query: ", or else "passage: ".'
    assert Encoder.of(export({"README.md": card})).record["prompt"] == "query: "


def test_guessed_settings_are_named_and_options_replace_them(export, states, tmp_path):
    assert "guesses" not in Encoder.of(export({POOLING: {}}, "whole")).usage()
    folder = export()
    assert "--encoder-pooling" in Encoder.of(folder).usage()
    options = {"encoder_prompt": "ask ", "encoder_pooling": "max", "encoder_tokens": 4}
    model = Classifier.train(["refund", "parcel"], "ab", encoder=folder, **options)
    expected = np.max([states[word] for word in ("[CLS]", "ask", "late", "[SEP]")], axis=0)
    model.save(tmp_path / "model")
    moved = Classifier.load(tmp_path / "model", encoder=folder.rename(tmp_path / "moved"))
    [found] = moved.settings.encoder.vectors(["late money"])
    assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-6)


def test_without_an_onnx_file_the_error_says_what_to_install(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match="pip install sentence-transformers"):
        Encoder.of(
            export({"onnx/model.onnx": None, "model.safetensors": b"", "config.json": {}})
        ).check()


@pytest.mark.slow
def test_the_hubs_model_is_pinned_and_reads_each_text_alone():
    pytest.importorskip("onnxruntime")
    encoder = Encoder.of(EXAMPLE)
    assert len(encoder.record["revision"]) == 40
    # The export says 128. The model that its card names says 256.
    assert encoder.record["max_tokens"] == 256
    texts = ["I want my money back", "Please refund me now", "The parcel has not come", "a " * 999]
    together = encoder.vectors(texts)
    assert_array_equal(together, [encoder.vectors([text])[0] for text in texts])
    assert together[0] @ together[1] > together[0] @ together[2] + 0.2
