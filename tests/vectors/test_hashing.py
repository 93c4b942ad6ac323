"""The array tricks against the obvious loops."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textdwv.vectors import hashing

WORD = re.compile(r"[0-9A-Za-z\x80-\u07ff]+|[!-/:-@\[-`{-~]+|[\u0800-\U0010ffff]")
TEXTS = st.lists(st.text("ab1é$. \n中😀\0", max_size=40), min_size=1, max_size=5)


def rows_of(rows):
    return [rows.between(row, row + 1) for row in range(rows.n_rows)]


@given(st.text(st.characters(codec="utf-8"), max_size=60))
def test_words_are_what_a_regex_finds(text):
    data = f" {text} ".encode()
    spans = zip(*hashing.word_spans(data), strict=True)
    assert [data[start : start + length].decode() for start, length in spans] == WORD.findall(text)


@given(TEXTS)
def test_equal_words_and_only_those_hash_alike(texts):
    tokens = hashing.words([text.encode() for text in texts])
    found = [(row, w.encode()[:16]) for row, text in enumerate(texts) for w in WORD.findall(text)]
    assert tokens.rows.tolist() == [row for row, _ in found]
    words, hashes = [word for _, word in found], tokens.hashes.tolist()
    assert len(set(words)) == len(set(hashes)) == len(set(zip(words, hashes, strict=True)))


@given(TEXTS)
def test_counts_of_words_and_pairs(texts):
    tokens = hashing.words([text.encode() for text in texts])
    counts = hashing.count(len(texts), (tokens, 1.0), (hashing.pairs(tokens), 0.5))
    for text, row in zip(texts, rows_of(counts), strict=True):
        words = [word.encode()[:16] for word in WORD.findall(text)]
        pairs = Counter(zip(words, [*words[1:], None], strict=False))
        expected = [*Counter(words).values(), *(count / 2 for count in pairs.values())]
        assert sorted(row.values) == sorted(expected)


@given(TEXTS)
def test_a_text_has_the_same_grams_in_any_batch(texts):
    data, reaches = [text.encode() for text in texts], {2: 30, 3: 8}
    for text, row in zip(data, rows_of(hashing.count_grams(data, reaches)), strict=True):
        alone = hashing.count_grams([text], reaches)
        assert (row.features.tolist(), row.values.tolist()) == (
            alone.features.tolist(),
            alone.values.tolist(),
        )
        assert row.values.sum() == sum(max(0, len(text[:r]) - n + 1) for n, r in reaches.items())


def test_grams_are_counted():
    counts = hashing.count_grams([b"ababa"], {2: 9, 3: 4})
    assert sorted(counts.values) == [1, 1, 2, 2]  # aba, bab; ab, ba.


def test_offsets_count_from_each_text():
    assert hashing.words([b"a bb", b"", b" c"]).offsets.tolist() == [0, 2, 1]


@pytest.mark.parametrize("pattern", [b"w%d", b"longstart%d"])
def test_features_collide_no_more_than_by_chance(pattern):
    tokens = hashing.words([pattern % number for number in range(20_000)])
    assert len(np.unique(hashing.features_of(tokens.hashes))) > 20_000 - 2 * 48  # 48 are expected.
