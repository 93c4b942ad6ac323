import json
import re
from zlib import crc32

import numpy as np
import pytest

WORDS = ["[UNK]", "[CLS]", "[SEP]", "ask", "refund", "money", "parcel", "box", "late"]


@pytest.fixture
def states():
    """The toy model's state for each word. Without attention, its vectors are easy to derive."""
    return dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 6)), strict=True))


@pytest.fixture
def export(tmp_path, states):
    """Write a toy model as Sentence Transformers lays one out, with these further files."""
    pytest.importorskip("onnxruntime")
    from onnx import TensorProto, helper, numpy_helper

    def write(files=(), name="toy"):
        table = numpy_helper.from_array(np.array(list(states.values()), np.float32), "table")
        graph = helper.make_graph(
            [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
            "toy",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
            [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
            [table],
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        vocabulary = {word: number for number, word in enumerate(WORDS)}
        tokenizer = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "Whitespace"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        }
        everything = {"onnx/model.onnx": model.SerializeToString(), "tokenizer.json": tokenizer}
        for file, content in (everything | dict(files)).items():
            if content is not None:
                (path := tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(
                    content if isinstance(content, bytes) else json.dumps(content).encode()
                )
        return tmp_path / name

    return write


class Thesaurus:
    """An encoder that knows some synonyms, and notes every text that it is given."""

    SAME = {"remboursement": "refund", "envoi": "courier", "kennwort": "password"}  # noqa: RUF012

    def __init__(self, seed=0):
        self.seed, self.seen = seed, []

    def encode(self, texts):
        self.seen += texts
        return [
            sum(map(self._vector, re.findall(r"\w{5,}", text.lower())), np.zeros(64))
            for text in texts
        ]

    def _vector(self, word):
        meaning = self.SAME.get(word, word)
        weight = 5 if meaning in self.SAME.values() else 1
        return weight * np.random.default_rng([self.seed, crc32(meaning.encode())]).normal(size=64)


@pytest.fixture
def thesaurus():
    return Thesaurus


@pytest.fixture(scope="session")
def cli(in_process):
    return in_process
