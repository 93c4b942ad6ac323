"""Hash and count the tokens of a whole batch of UTF-8 texts with array operations."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.vectors.rows import Rows, edges_of, run_starts

FEATURE_BITS = 22
N_FEATURES = 1 << FEATURE_BITS
WORD_BYTES = 16  # Longer words are told apart by their start.

_STEPS = 1024  # Token weights are rounded to this many steps, to sort along with the token.
_GRAM_BITS = 18  # The other 14 number the texts of a batch.
_NO_GRAM = np.uint32(0xFFFFFFFF)  # Sorts last.
_GOLDEN, _PRIME = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_LOW_BYTES = [(1 << 8 * n) - 1 for n in range(9)]
_HEAD_MASKS = np.array(_LOW_BYTES + _LOW_BYTES[-1:] * 8, np.uint64)
_TAIL_MASKS = np.array([0] * 8 + _LOW_BYTES, np.uint64)
_SPACE, _LETTER, _SIGN, _WIDE = range(4)
_KINDS = bytes(
    _WIDE if byte >= 0xE0 else
    _LETTER if byte >= 0x80 or chr(byte).isalnum() else
    _SIGN if 0x20 < byte < 0x7F else _SPACE
    for byte in range(256)
)  # fmt: skip


class Tokens(NamedTuple):
    """The tokens of a batch, in reading order."""

    rows: Ints  # The text that each comes from.
    hashes: Ints  # 64 bits.
    offsets: Ints  # Bytes from the start of its text.


def word_spans(data: bytes) -> tuple[Ints, Ints]:
    """Return the start and length of each word in UTF-8 text that begins and ends with a space.

    A word is a run of letters and digits, a run of ASCII signs, or one character of three or more
    bytes: Chinese, Japanese and Thai put no spaces between words.

    >>> [span.tolist() for span in word_spans(" né, $5 中文 ".encode())]
    [[1, 4, 6, 7, 9, 12], [3, 1, 1, 1, 3, 3]]
    """
    kinds = np.frombuffer(bytearray(data.translate(_KINDS)), np.uint8)
    wide = (kinds == _WIDE).nonzero()[0]
    if len(wide):
        longest = wide[np.frombuffer(data, np.uint8)[wide] >= 0xF0]
        continuing = np.concatenate([wide + 1, wide + 2, longest + 3])
        kinds[continuing[kinds.take(continuing, mode="clip") == _LETTER]] = _WIDE
    changes = kinds[1:] != kinds[:-1]
    changes[wide - 1] = True
    edges = changes.nonzero()[0] + 1
    words = (kinds.take(edges[:-1]) != _SPACE).nonzero()[0]
    starts = edges.take(words)
    return starts, edges[1:].take(words) - starts


def words(texts: Sequence[bytes], most_bytes: int | None = None) -> Tokens:
    """Hash each word, or only its first bytes."""
    data, edges = _joined(texts)
    starts, lengths = word_spans(data)
    if most_bytes:
        lengths = np.minimum(lengths, most_bytes)
    # Every eight consecutive bytes as one integer, so that a word is two reads and two masks.
    windows = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    hashes = windows[starts] & _HEAD_MASKS.take(lengths, mode="clip")
    long = (lengths > 8).nonzero()[0]
    tails = windows[starts[long] + 8] & _TAIL_MASKS.take(lengths[long], mode="clip")
    hashes[long] += _mixed(tails)
    firsts = starts.searchsorted(edges)
    counts = firsts[1:] - firsts[:-1]
    rows = np.arange(len(texts)).repeat(counts)
    return Tokens(rows, _mixed(hashes), starts - edges[:-1].repeat(counts))


def pairs(tokens: Tokens) -> Tokens:
    """Join each token with the next. The last of a text is joined with the text's end."""
    following = np.zeros(len(tokens.hashes), np.uint64)
    np.multiply(tokens.hashes[1:], tokens.rows[1:] == tokens.rows[:-1], out=following[:-1])
    following += tokens.hashes * _GOLDEN
    return Tokens(tokens.rows, following, tokens.offsets)


def phrases(texts: Sequence[Mapping[bytes, float]]) -> tuple[Tokens, Floats]:
    """Return each text's phrases as whole tokens, and their weights."""
    hashes = np.fromiter(map(crc32, chain.from_iterable(texts)), np.uint64)
    weights = np.array([weight for text in texts for weight in text.values()])
    rows = np.arange(len(texts)).repeat(list(map(len, texts)))
    return Tokens(rows, _mixed(hashes), np.zeros_like(rows)), weights


def features_of(hashes: Ints) -> Ints:
    return ((hashes * _PRIME) >> (64 - FEATURE_BITS)).view(np.int64)


def word_names(text: bytes) -> dict[int, str]:
    """Return the word or word pair behind each feature of a text."""
    starts, lengths = word_spans(b" %b " % text)
    starts, ends = (starts - 1).tolist(), (starts - 1 + lengths).tolist()
    single, names = words([text]), {}
    for tokens, stops in ((pairs(single), ends[1:]), (single, ends)):
        for feature, start, stop in zip(
            features_of(tokens.hashes).tolist(), starts, stops, strict=False
        ):
            names[feature] = " ".join(text[start:stop].decode(errors="replace").split())
    return names


def phrase_names(text: Mapping[bytes, float]) -> dict[int, str]:
    features = features_of(phrases([text])[0].hashes).tolist()
    return dict(zip(features, [phrase.decode(errors="replace") for phrase in text], strict=True))


def count(n_texts: int, *weighted: tuple[Tokens, Floats | float]) -> Rows:
    """Add up the tokens' weights, which lie between 0 and 63, by text and feature."""
    keys = np.concatenate([_keys(tokens, weights) for tokens, weights in weighted])
    keys.sort()
    cells = keys >> 16
    firsts = run_starts(cells)
    running = edges_of(keys & 0xFFFF)
    totals = running.take(np.append(firsts, len(keys)))
    values = (totals[1:] - totals[:-1]).astype(np.float32) / _STEPS
    return _rows(n_texts, cells.take(firsts), FEATURE_BITS, values)


def _keys(tokens: Tokens, weights: Floats | float) -> Ints:
    """Pack text, feature and weight into one integer, so that one sort groups them."""
    keys = tokens.rows << FEATURE_BITS
    keys |= features_of(tokens.hashes)
    keys <<= 16
    keys |= np.ceil(weights * _STEPS).astype(np.int64)
    return keys


def count_grams(texts: Sequence[bytes], reaches: Mapping[int, int]) -> Rows:
    """Count runs of bytes. ``reaches`` says for each size, up to 3, how far into a text to read."""
    cells = np.concatenate([_grams([t[:reach] for t in texts], n) for n, reach in reaches.items()])
    cells.sort()
    cells = cells[: cells.searchsorted(_NO_GRAM)]
    firsts = run_starts(cells)
    values = np.diff(firsts, append=len(cells)).astype(np.float32)
    return _rows(len(texts), cells.take(firsts), _GRAM_BITS, values)


def _grams(texts: Sequence[bytes], size: int) -> Ints:
    """Pack text and feature into 32 bits for the run that starts at each byte."""
    data, edges = _joined(texts)
    windows = np.ndarray(edges[-1] - 1, "<u4", data, offset=1, strides=(1,))
    cells = windows & np.uint32(_LOW_BYTES[size])
    cells *= np.uint32(0x9E3779B1)
    cells >>= 32 - _GRAM_BITS
    cells |= (np.arange(len(texts), dtype=np.uint32) << _GRAM_BITS).repeat(edges[1:] - edges[:-1])
    overhanging = np.maximum(edges[1:, None] - np.arange(1, size + 1), edges[:-1, None])
    cells[overhanging - 1] = _NO_GRAM
    return cells


def _rows(n_texts: int, cells: Ints, bits: int, values: Floats) -> Rows:
    edges = cells.searchsorted(np.arange(n_texts + 1, dtype=cells.dtype) << bits)
    return Rows(edges, (cells & ((1 << bits) - 1)).astype(np.int32), values)


def _joined(texts: Sequence[bytes]) -> tuple[bytes, Ints]:
    """Join texts with spaces, padded for reading ahead, and return where each one starts."""
    data = b" ".join([b"", *texts, b" " * WORD_BYTES])
    return data, edges_of([len(text) + 1 for text in texts]) + 1


def _mixed(hashes: Ints) -> Ints:
    hashes = hashes * _GOLDEN
    hashes ^= hashes >> 32
    return hashes


# A sketch is a short fingerprint that tells near copies, whatever the model.
BIN_BITS = 6
BINS = 1 << BIN_BITS
MIN_BINS = 8  # Two or three shared words are no evidence of copying.


def sketches(counts: Rows) -> Ints:
    """Keep the smallest feature in each range of hashes (one-permutation MinHash); 0 if none."""
    cells = np.arange(0, counts.n_rows * BINS, BINS).repeat(counts.lengths)
    cells += counts.features >> (FEATURE_BITS - BIN_BITS)
    firsts = run_starts(cells)
    result = np.zeros(counts.n_rows * BINS, np.uint16)
    result[cells[firsts]] = counts.features[firsts] | 1
    return result.reshape(-1, BINS)


def resemblance(sketch: Ints, others: Ints) -> Floats:
    """Estimate the share of their features that two documents have in common (Jaccard)."""
    same = ((others == sketch) & (sketch > 0)).sum(axis=-1)
    return same / np.maximum(((others | sketch) > 0).sum(axis=-1), MIN_BINS)
