"""The labels that have a meaning of their own."""

from textdwv.errors import InputError

HAM = "ham"
SPAM = "spam"
UNSURE = "unsure"


def canonical(label: str) -> str:
    """Return the form in which a label is stored.

    >>> [canonical(label) for label in (" Junk", "SPAM", "Ham", "Receipts")]
    ['spam', 'spam', 'ham', 'Receipts']
    """
    label = label.strip()
    folded = label.casefold()
    if not label:
        raise InputError("A label cannot be empty. Give every example a name for its class.")
    if folded == UNSURE:
        raise InputError(f"The label '{label}' is reserved for verdicts. Choose another name.")
    return {SPAM: SPAM, "junk": SPAM, HAM: HAM}.get(folded, label)
