"""``textdwv explain``: why a document got its verdict."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from textdwv.cli import model_options as options
from textdwv.cli import remembered
from textdwv.cli import source_options as source
from textdwv.cli.application import flag, value, with_options
from textdwv.cli.terminal import fit, printable, terminal_width
from textdwv.errors import InputError
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.model.explanation import Explanation

LABELS_SHOWN = 5


@with_options(reading=source.reading)
def command(
    path: Annotated[str, typer.Argument(metavar="PATH", help=remembered.QUERY_HELP)],
    model: options.Model = None,
    index: int | None = value("N", "Only the document with this index."),
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Nearest examples to show.")] = 5,
    details: bool = flag("--details", "Also show the members' votes and the arithmetic."),
    format: Annotated[Literal["table", "jsonl"], typer.Option("--format")] = "table",
    combiner: options.Combiner = None,
    threshold: options.Threshold = None,
    *,
    reading: ReadOptions,
) -> None:
    """Say why a document got its verdict, and what would change it.

    \b
    Examples:
      textdwv explain message.eml
      textdwv explain 'parcel is waiting'
      textdwv explain mailbox.mbox --index 12
    """
    from textdwv.model.classifier import Classifier
    from textdwv.reading import read

    classifier = Classifier(options.own_or_starter(model))
    reading, is_query = source.as_trained(reading, classifier.store), remembered.is_query(path)
    documents = [remembered.find(path, reading)] if is_query else read(path, **vars(reading))
    if threshold is None and model == (stored := remembered.load()).get("model"):
        threshold = stored.get("threshold")  # So the verdict is that of sort.
    found = False
    for document in documents:
        if index not in (None, document.index):
            continue
        if document.error and not (document.text or document.headers):
            raise InputError(f"Cannot read {document.source}: {document.error}")
        explanation = classifier.explain(document, combiner=combiner, threshold=threshold, top=top)
        if format == "jsonl":
            print(json.dumps(explanation.as_dict()))
        else:
            title = printable(document.subject or document.text[:200])
            print("\n" * found + _cut(f"Document {document.index}: {title}"))
            print(*_lines(explanation, details), sep="\n")
        found = True
    if not found:
        raise InputError(f"Found no such document in {path}. 'textdwv show' lists what it holds.")


def _lines(explanation: "Explanation", details: bool) -> Iterator[str]:
    from textwrap import wrap

    if (tags := explanation.result.labels) is not None:
        yield printable(f"Tags: {', '.join(tags) or 'none'}.")
    yield printable(f"Verdict: {explanation.result.verdict}. {explanation.reason}")
    yield ""
    for sentence in explanation.summary:
        yield from wrap(printable(sentence), max(40, terminal_width() - 2), subsequent_indent="  ")
    sections = {
        "Nearest examples (distance, label, date, sender, subject)": _neighbours,
        "Telling words": _words,
    }
    if details:
        sections["Members' votes (share of the weight; each member's distance/weight)"] = _votes
        sections[f"Log odds of {explanation.result.label} over {explanation.runner_up}"] = _terms
    for title, section in sections.items():
        if body := list(section(explanation)):
            yield from ["", printable(title), *(f"  {line}" for line in body)]


def _neighbours(explanation: "Explanation") -> Iterator[str]:
    labels = [printable(n.label) + " (taught)" * n.taught for n in explanation.neighbours]
    for near, label in zip(explanation.neighbours, labels, strict=True):
        cells = [f"{near.distance:.3f}", fit(label, max(map(len, labels)))]
        if near.date or near.sender:
            cells += [fit(printable(near.date), 17), fit(printable(near.sender), 26)]
        yield _cut("  ".join([*cells, printable(near.subject or near.excerpt or near.id)]))


def _votes(explanation: "Explanation") -> Iterator[str]:
    for view, of_view in groupby(explanation.votes, lambda vote: vote.view):
        votes = sorted(of_view, key=lambda vote: vote.distance)
        for label in dict.fromkeys(vote.label for vote in votes):
            some = [vote for vote in votes if vote.label == label]
            share = sum(vote.weight for vote in some)
            yield f"{view:8} {len(some)} for {printable(label or 'no label')}, {share:.0%}"
            yield from _wrapped(" ".join(f"{v.distance:.2f}/{v.weight:.2f}" for v in some))
    if explanation.votes and explanation.combiner != "learned":
        totals: defaultdict[str, float] = defaultdict(float)
        for vote in explanation.votes:
            for name, part in vote.shares.items():
                totals[name] += part
        leaders = sorted(totals, key=totals.__getitem__, reverse=True)[:LABELS_SHOWN]
        listed = ", ".join(f"{printable(name)} {totals[name]:.3f}" for name in leaders)
        yield f"sum      by {explanation.combiner}: {listed}"


def _terms(explanation: "Explanation") -> Iterator[str]:
    if not (explanation.terms and explanation.runner_up):
        return
    for view, terms in groupby(explanation.terms, lambda term: term.view):
        yield view
        yield from _wrapped(", ".join(f"{t.input} {t.value * t.weight:+.2f}" for t in terms))
    total = sum(term.value * term.weight for term in explanation.terms)
    yield f"sum      {total:+.2f}, with the evidence trusted {explanation.trust:.0%}"


def _words(explanation: "Explanation") -> Iterator[str]:
    for (view, label), words in groupby(explanation.words, lambda word: (word.view, word.label)):
        yield f"{view:8} for {printable(label)}"
        yield from _wrapped(", ".join(f'"{printable(word.text[:40])}"' for word in words))


def _wrapped(text: str) -> list[str]:
    from textwrap import wrap

    return [" " * 11 + line for line in wrap(text, max(20, terminal_width() - 14))]


def _cut(line: str) -> str:
    return fit(line, max(40, terminal_width() - 2)).rstrip()
