"""Short fingerprints that tell whether two documents are near copies, whatever the model."""

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.vectors.hashing import FEATURE_BITS
from textdwv.vectors.rows import Rows, edges_of, run_starts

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


def as_rows(sketches: Ints) -> Rows:
    """Return vectors whose dot product counts the bins in which two sketches agree."""
    filled = sketches > 0
    features = (sketches.astype(np.int32) >> 1 | np.arange(BINS, dtype=np.int32) << 15)[filled]
    return Rows(edges_of(filled.sum(axis=1)), features, np.ones(len(features), np.float32))
