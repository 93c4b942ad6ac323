"""How doubtful a result is. Each tag is a choice between yes and no, and the worst one counts."""

from heapq import nlargest

from textdwv.labels import is_tags, of_tags, tags_of
from textdwv.model.scoring.verdicts import Judge, Result


def suggestion(result: Result) -> str:
    """Return the label, or the tags, that the model would give."""
    return result.label if result.labels is None else of_tags(result.labels)


def margin(result: Result, judge: Judge) -> float:
    """Return how far the likeliest label leads the next, or how far a tag is from its threshold."""
    if result.labels is not None:
        limit = judge.limit(result.label)
        return min((abs(score - limit) for score in result.scores.values()), default=0.0)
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
