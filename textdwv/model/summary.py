"""What a model and a verdict come to, in sentences that a mail user can act on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textdwv import reasons
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.scoring import mail, policy
from textdwv.model.scoring.combiner import INPUTS
from textdwv.model.scoring.fit import Thresholds
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.verdicts import UNFAMILIAR, Assessment, Result
from textdwv.model.storage.store import Facts
from textdwv.senders.identity import identity
from textdwv.text.controls import without_controls
from textdwv.text.document import Document
from textdwv.vectors.views import VIEWS

FAR, FAR_WORDING = 0.93, 0.88  # An example this far away has only a few words in common.
LONGEST = 300  # Characters of a sentence, which may quote a sender's.
FIXED = "A model trained on your own mail would know your senders, and can be corrected."
EXPORTED = "This model is an export. To correct it, teach the original and export that again."
MIN_EVIDENCE = 1.0  # In log odds. A smaller term of the score gets no sentence.


@dataclass(frozen=True)
class Neighbour:
    """A stored example. The starter and exports keep no text, so there its texts are empty."""

    id: str
    label: str
    distance: float  # Cosine distance, averaged over the views.
    taught: bool
    subject: str
    sender: str
    date: str
    excerpt: str


def expectation(facts: Facts) -> str | None:
    """Sum up the verdicts on held-out examples, of a spam filter or under ``--precision``."""
    if stored := (facts.get("layout") or {}).get("thresholds"):
        return _coverage(Thresholds(**stored))
    learned = (facts.get("layout") or {}).get("spam_filter") or {}
    counts = Counter[str](learned.get("expected", {}))
    ham, spam = (sum(n for case, n in counts.items() if case.startswith(x)) for x in (HAM, SPAM))
    if not ham:
        young = "With too few examples to test itself, the model relies on its base."
        return young if learned.get("has_base") else None
    caught = f"{counts['spam as spam']:,} of {spam:,} spam caught, " if spam else ""
    return (
        f"Expect what it did on your newest senders' mail, before learning from it: {caught}"
        f"{counts['ham as spam']:,} of {ham:,} wanted messages called spam and "
        f"{counts['ham as unsure']:,} unsure."
    )


def _coverage(found: Thresholds) -> str:
    if found.precision is None:
        return (
            f"{found.tested:,} held-out examples cannot show that precision, so every verdict is "
            "unsure. Add examples, or train with a lower --precision."
        )
    missed = sum(limit == 1 for limit in found.by_label.values())
    return (
        f"Of {found.tested:,} held-out examples, {found.coverage:.1%} got a verdict, and "
        f"{found.precision:.1%} of the verdicts were right."
    ) + f" Labels that never reach the precision, and stay unsure: {missed:,}." * bool(missed)


def reason(
    scorer: Scorer, found: Assessment, result: Result, limit: float, codes: list[str]
) -> str:
    """Say what decided the verdict of an assessment's one document."""
    if reasons.TAUGHT in codes:
        taught = ", ".join(result.labels or [result.label])
        return f"You taught this document as {taught}, which overrides the vote."
    figures = f"The score of {result.label} is {result.confidence:.3f}, and it needs {limit:.3f}."
    if code := policy.deciding(codes, result.verdict):
        if code == reasons.UNREADABLE:
            return f"It could not be read in full: {result.error}"
        then = {SPAM: "it is spam", UNSURE: "it does not pass"}.get(result.verdict, "it is wanted")
        if code in (reasons.CORRESPONDENT, reasons.ALLOWED) and result.verdict == UNSURE:
            then = "it is not junked, though it scores as spam"
        return _tidy(f"{found.senders[0].reasons[code]} So {then}.")
    if result.verdict != UNSURE:
        return figures
    if not scorer.is_mature:
        return "The model has not yet seen enough examples of two labels."
    if found.vote.familiarity[0] < UNFAMILIAR or _is_far(found):
        return f"Its text is unlike every example. {figures}"
    if scorer.fit.calibration.maturity < 0.9:
        return f"The model has few examples, so it is cautious. {figures}"
    return f"The evidence is mixed. {figures}"


def summary(
    scorer: Scorer,
    result: Result,
    document: Document,
    found: Assessment,
    neighbours: Sequence[Neighbour],
    fixed: bool,
) -> list[str]:
    """``fixed`` says that the model cannot be taught."""
    learned = scorer.fit.spam_filter
    instead = fixed and (FIXED if learned and learned.is_general else EXPORTED)
    if scorer.taught_as(document) is not None:
        return [
            f"You taught it as {result.label}.",
            instead or "Teach it another label, or forget it, to change that.",
        ]
    told = found.senders[0].reasons
    sentences = [told[code] for code in policy.in_order(told)]
    sentences += evidence(scorer, document, found)
    if (address := identity(document).address) and not any(address in s for s in sentences):
        sentences.insert(len(told), f"It is from {address}.")
    sentences.append(_likeness(document, found, neighbours))
    if result.error:
        sentences.append(f"It could not be read in full: {result.error.rstrip('.')}.")
    return list(map(_tidy, [*sentences, instead or _advice(result, address)]))


def _tidy(sentence: str) -> str:
    return without_controls(sentence[:LONGEST])


def evidence(scorer: Scorer, document: Document, found: Assessment) -> Iterator[str]:
    """Put the terms of a spam filter's score into words, those that decided it first."""
    if not (found.terms and scorer.fit.spam_filter):
        return
    terms = {name: float(values[0]) for name, values in found.terms.items()}
    learned, sender, who = scorer.fit.spam_filter, found.senders[0], identity(document)
    whose = "" if learned.is_general else "your "
    kind = {True: f"{whose}spam", False: f"{whose}wanted mail"}
    text = terms["vote"] * (1 - _headers_share(scorer, found))
    headers = terms["vote"] - text + terms.get("headers", 0)
    base, record = terms.get("base", 0), terms.get("sender", 0)
    history = f"{sender.junk:,} spam and {sender.wanted:,} wanted"
    weighed = [
        (text, f"Its wording is like that of {kind[text > 0]}."),
        (headers, f"Its sender and headers are like those of {kind[headers > 0]}."),
        (terms.get("shared", 0), "Wanted mail can share a form or a footer with that spam."),
        (base, f"Among mail at large, it looks like {'spam' if base > 0 else 'wanted mail'}."),
        (terms.get("padding", 0), "Spam can borrow wanted text, and its headers are like spam's."),
        (record, f"Earlier mail from {who.address}, or its domain: {history}."),
    ]
    facts = (
        f"It is authenticated as from {who.domain}, a well-known site.",
        "It links only to little-known sites, none of them its sender's.",
        f"Its sender's name, {who.name[:60]}, is a brand's, and its domain is not.",
    )
    weighed += zip((learned.reputation * sender.reputation).tolist(), facts, strict=False)
    side = 1 if mail.total(found.terms)[0] > 0 else -1
    for value, sentence in sorted(weighed, key=lambda pair: -side * pair[0]):
        if abs(value) >= MIN_EVIDENCE:
            yield sentence


def _headers_share(scorer: Scorer, found: Assessment) -> float:
    """Return how much of the vote for or against spam came from the views of the headers."""
    spam, vote = scorer.classes.index(SPAM), found.vote
    rival = max(set(range(len(scorer.classes))) - {spam}, key=vote.scores[0].__getitem__)
    leads = (vote.inputs[0, spam] - vote.inputs[0, rival]) * vote.weights[0]
    by_view = leads.reshape(-1, len(INPUTS)).sum(axis=1)
    of_headers = by_view @ [VIEWS[name].mail_only for name in found.findings]
    return float((of_headers / by_view.sum()).clip(-1, 2)) if by_view.sum() else 0


def _is_far(found: Assessment) -> bool:
    return all(
        some.distances.min(initial=1) > FAR_WORDING
        for name, some in found.findings.items()
        if VIEWS[name].wording or VIEWS[name].dense
    )


def _likeness(document: Document, found: Assessment, neighbours: Sequence[Neighbour]) -> str:
    kind = "message" if document.is_mail else "example"
    near = [neighbour for neighbour in neighbours if neighbour.distance < FAR]
    if not near or _is_far(found):
        return f"Its text is not much like that of any one earlier {kind}."
    counts = Counter(label for neighbour in near for label in neighbour.label.split(", "))
    labels = ", ".join(f"{n} {label or 'with no tag'}" for label, n in counts.most_common(3))
    title = (near[0].subject or near[0].excerpt)[:80]
    nearest = f' The nearest, "{title}", was {near[0].label}.' if title else ""
    return f"The most similar earlier {kind}s: {labels}.{nearest}"


def _advice(result: Result, address: str) -> str:
    codes = result.reasons
    if codes is None or result.verdict not in (HAM, SPAM, UNSURE):
        when = "To settle it" if result.verdict == UNSURE else "If that is wrong"
        return f"{when}, teach it the right label."
    if policy.deciding(codes, result.verdict) in (reasons.ALLOWED, reasons.BLOCKED):
        return "To change that for the sender, remove your rule."
    if reasons.has_warning(codes):
        return "Follow no link and open no file in it unless you are sure. If so, teach it as ham."
    if result.verdict == SPAM:
        return "If you want it, teach it as ham." + " That also spares its sender." * bool(address)
    if result.verdict == HAM:
        return "If it is junk, teach it as spam, or block its sender."
    return "Teach it as ham or as spam, and the model will know more of its sender and its kind."
