"""An explanation's opening, in sentences that a mail user can act on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.scoring.assessment import Assessment
from textdwv.model.scoring.clues import Clue, telling
from textdwv.model.scoring.history import FAILED
from textdwv.model.scoring.odds import odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.senders import Sender
from textdwv.model.scoring.verdicts import Result
from textdwv.text.controls import without_controls
from textdwv.text.document import Document
from textdwv.vectors.views import VIEWS

FAR, FAR_WORDING = 0.93, 0.88  # An example this far away has only a few words in common.
LONGEST = 300  # Characters of a sentence, which may quote a sender's.
FIXED = "A model trained on your own mail would know your senders, and can be corrected."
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


def told(scorer: Scorer, found: Assessment) -> list[Clue]:
    """Return the clues that bear on the verdict of an assessment's one document."""
    if not found.clues[0]:
        return []
    after = odds_of(found.scores, scorer.classes.index(SPAM))[0]
    return telling(float(after - found.shifts["clues"][0]), found.clues[0])


def summary(
    scorer: Scorer,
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
    sender = scorer.senders.find([document])[0] if document.is_mail else None
    clues = [clue.sentence for clue in told(scorer, found)]
    if sender and sender.who.address and not any(sender.who.address in clue for clue in clues):
        has_history = scorer.fit.identities is not None
        is_new = has_history and not any([*sender.address, *sender.author])
        clues.insert(
            0, f"It is from {sender.who.address}{', which has no example' if is_new else ''}."
        )
    sentences = [*clues, *_likeness(document, found, neighbours)]
    if result.error:
        sentences.append(f"It could not be read in full: {result.error.rstrip('.')}.")
    advice = FIXED if fixed else _advice(result, sender, found.clues[0])
    return [without_controls(sentence[:LONGEST]) for sentence in [*sentences, advice]]


def _likeness(
    document: Document, found: Assessment, neighbours: Sequence[Neighbour]
) -> Iterator[str]:
    kind = "message" if document.is_mail else "example"
    by_text = [
        f.distances.min(initial=1)
        for name, f in found.findings.items()
        if VIEWS[name].wording or VIEWS[name].dense
    ]
    near = [neighbour for neighbour in neighbours if neighbour.distance < FAR]
    if not near or min(by_text) > FAR_WORDING:
        yield f"Its text is not much like that of any earlier {kind}."
    else:
        counts = Counter(label for neighbour in near for label in neighbour.label.split(", "))
        labels = ", ".join(f"{n} {label or 'with no tag'}" for label, n in counts.most_common(3))
        title = (near[0].subject or near[0].excerpt)[:80]
        nearest = f' The nearest, "{title}", was {near[0].label}.' if title else ""
        yield f"The most similar earlier {kind}s: {labels}.{nearest}"
    if abs(swayed := found.shifts.get("base", [0])[0]) >= SWAYED:
        yield f"To the base model, it reads like {'spam' if swayed > 0 else 'wanted mail'}."


def _advice(result: Result, sender: Sender | None, clues: Sequence[Clue]) -> str:
    if not sender or result.verdict not in (HAM, SPAM, UNSURE):
        when = "To settle it" if result.verdict == UNSURE else "If that is wrong"
        return f"{when}, teach it the right label."
    if any(clue.sentence.startswith(("You have blocked", "You have allowed")) for clue in clues):
        return "To change that for the sender, remove your rule."
    if result.verdict == SPAM:
        rescues = sender.who.address and sender.check != FAILED
        return "If you want it, teach it as ham." + (
            " That also spares its sender." if rescues else ""
        )
    if result.verdict == HAM:
        return "If it is junk, teach it as spam, or block its sender."
    return "Teach it as ham or as spam, and the model will know more of its sender and its kind."
