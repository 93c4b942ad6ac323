"""Find the known sender whose mail a message copies."""

import numpy as np

from textdwv.model.scoring.history import DOMAIN, LIST, SPELLING
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.text_ensemble import Findings
from textdwv.vectors.views import wording_view

COPY = 0.5  # The cosine of the rarest words, from which one message is made from another.


def copied_domain(scorer: Scorer, findings: dict[str, Findings], row: int) -> str | None:
    """Return the domain of a query's nearest example, if that is very near and wanted."""
    name = wording_view(findings)
    if findings[name].distances[row].min() > 1 - COPY or not len(scorer.ensemble.examples):
        return None
    history = scorer.layers[0].known.history
    cosines = scorer.ensemble.similarities(name, findings[name].queries.between(row, row + 1))[0]
    example = scorer.ensemble.examples[cosines.argmax()]
    known = history.memory.identities[example]
    if cosines.max() < COPY or not history.is_wanted[example] or known[LIST] or not known[DOMAIN]:
        return None
    return np.ascontiguousarray(known[SPELLING:]).tobytes().rstrip(b"\0").decode(errors="ignore")
