"""How doubtful a result is. Each tag is a choice between yes and no, and the worst one counts."""

from heapq import nlargest

from textdwv.labels import is_tags, of_tags, tags_of
from textdwv.model.scoring.verdicts import Result


def suggestion(result: Result) -> str:
    """Return the label, or the tags, that the model would give."""
    tags = getattr(result, "labels", None)
    return result.label if tags is None else of_tags(tags)


def margin(result: Result) -> float:
    """Return how far the likeliest label leads the next."""
    if getattr(result, "labels", None) is not None:
        return min((abs(2 * score - 1) for score in result.scores.values()), default=0.0)
    first, second, *_ = *nlargest(2, result.scores.values()), 0.0, 0.0
    return first - second


def support(result: Result, label: str) -> float:
    """Return the probability of a given label. It finds wrong ones better than a margin does.

    A model cannot dispute a label that it has never met.
    """
    if not is_tags(label):
        return result.scores.get(label, 1.0)
    tags = tags_of(label)
    return min((p if tag in tags else 1 - p for tag, p in result.scores.items()), default=1.0)
