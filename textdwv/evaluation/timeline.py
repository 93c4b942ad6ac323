"""The order of examples that follows from when they arrived."""

import numpy as np

from textdwv.arrays import Floats, Ints


def in_order(times: Floats, labels: Ints, n_sources: int) -> tuple[Ints, str]:
    """Return the rows in order of arrival, and a sentence that says how that was found."""
    runs = 1 + np.count_nonzero(np.diff(labels))
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    by_label = 1 < runs <= len(classes) * n_sources
    positions = np.arange(len(labels), dtype=float)
    for rows in classes if by_label else ():
        positions[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    dated = ~np.isnan(times)
    if not dated.any():
        how = "The input is sorted by label and has no dates, so the labels are interleaved."
        return positions.argsort(kind="stable"), how if by_label else "Taken in input order."
    filled = times.copy()
    for rows in classes:
        if len(known := rows[dated[rows]]):
            filled[rows] = np.interp(rows, known, times[known])
        else:
            filled[rows] = np.quantile(times[dated], np.linspace(0, 1, len(rows)))
    how = "Ordered by the topmost Received header, or else by Date."
    if undated := np.count_nonzero(~dated):
        how += f" Without a believable date, and so kept beside their neighbours: {undated:,}."
    return np.lexsort((positions, filled)), how
