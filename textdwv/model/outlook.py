"""What a user can expect of a model of mail, in a line."""

from textdwv.model.storage.store import Facts


def outlook(facts: Facts) -> str | None:
    """Sum up the verdicts on the held-out examples, whose senders were new to the model."""
    scale = (facts.get("layout") or {}).get("scale") or {}
    counts = scale.get("expected") or {}
    ham, spam = (
        sum(n for case, n in counts.items() if case.startswith(x)) for x in ("ham", "spam")
    )
    if not ham:
        young = "With too few examples to test itself, the model relies on its base."
        return young if scale.get("base_weight") else None
    caught = f"{counts.get('spam as spam', 0):,} of {spam:,} spam caught, " if spam else ""
    return (
        f"Expect from unknown senders: {caught}{counts.get('ham as spam', 0):,} of {ham:,} wanted "
        f"messages called spam and {counts.get('ham as unsure', 0):,} unsure."
    )
