"""An explanation's opening, in sentences that a mail user can act on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.scoring.assessment import Assessment
from textdwv.model.scoring.verdicts import Result
from textdwv.text.document import Document
from textdwv.text.identity import identity

FAR = 0.93  # An example at this distance has only a few words in common with a document.
SWAYED = 1.5  # In log odds: what a base model must add to be worth a word.


@dataclass(frozen=True)
class Neighbour:
    """A stored example. The starter model keeps no text, so there its texts are empty."""

    id: str
    label: str
    distance: float  # Cosine distance, averaged over the views.
    taught: bool
    subject: str
    sender: str
    date: str
    excerpt: str


def summary(
    result: Result,
    document: Document,
    found: Assessment,
    neighbours: Sequence[Neighbour],
    fixed: bool,
) -> list[str]:
    """``fixed`` says that the model cannot be taught."""
    if found.taught[0]:
        return [
            f"You taught it as {result.label}.",
            "Teach it another label, or forget it, to change that.",
        ]
    sentences = [*_who(document, found, fixed), *_likeness(document, found, neighbours)]
    if result.error:
        sentences.append(f"It could not be read in full: {result.error.rstrip('.')}.")
    return [*sentences, _advice(result, document, fixed)]


def _who(document: Document, found: Assessment, fixed: bool) -> Iterator[str]:
    clues, address = found.clues[0], identity(document).address
    if address and not any(address in clue.sentence for clue in clues):
        new = (
            ""
            if fixed or any(clue.decides for clue in clues)
            else ", an address that is new to the model"
        )
        yield f"It is from {address}{new}."
    yield from (clue.sentence for clue in clues)


def _likeness(
    document: Document, found: Assessment, neighbours: Sequence[Neighbour]
) -> Iterator[str]:
    near = [neighbour for neighbour in neighbours if neighbour.distance < FAR]
    kind = "message" if document.is_mail else "example"
    if not near:
        yield f"It is not much like any earlier {kind}."
    else:
        counts = Counter(label for neighbour in near for label in neighbour.label.split(", "))
        labels = ", ".join(
            f"{count} {label or 'with no tag'}" for label, count in counts.most_common(3)
        )
        title = (near[0].subject or near[0].excerpt)[:80]
        nearest = f' The nearest, "{title}", was {near[0].label}.' if title else ""
        yield f"The most similar earlier {kind}s: {labels}.{nearest}"
    if abs(swayed := found.shifts.get("base", [0])[0]) >= SWAYED:
        yield f"To the base model, it reads like {'spam' if swayed > 0 else 'wanted mail'}."


def _advice(result: Result, document: Document, fixed: bool) -> str:
    if fixed:
        return "A model trained on your own mail would know your senders, and can be corrected."
    address = identity(document).address
    if not document.is_mail or result.verdict not in (HAM, SPAM, UNSURE):
        when = "To settle it" if result.verdict == UNSURE else "If that is wrong"
        return f"{when}, teach it the right label."
    if result.verdict == SPAM:
        also = f" That also keeps {address} out of the junk." if address else ""
        return f"If you want it, teach it as ham.{also}"
    if result.verdict == HAM:
        return "If it is junk, teach it as spam, or block its sender."
    return "Teach it as ham or as spam, and the model will know more of its sender and its kind."
