"""Measure what each mechanism from the vote to the verdict is worth: ablate_mail.py DIR STARTER

DIR holds the unpacked public corpora, and STARTER was built with "--without-tests". Each row turns
one mechanism of docs/design.md off. A cell counts the messages that are called spam, then unsure.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from check_mail import part, through_posts_server, trained_on_inbox
from halves import documents, print_table

from textdwv import Classifier, Document, read, read_labelled, reasons
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.scoring import mail, policy
from textdwv.text.dates import arrival

Change = AbstractContextManager[Any]


def constants(**values: Any) -> Change:
    return patch.multiple(mail, **values)


def inputs(
    learned: dict[str, float] | None = None, vote: int = 1, base: int = 1, **sender: Any
) -> Change:
    """Change what a mailbox's own filter has learned or is told. A 0 takes that input away."""
    whole = mail.spam_terms

    def terms(fit: Any, votes: Any, likeness: Any, odds: Any, senders: Any) -> mail.Terms:
        if (own := fit.spam_filter).is_general:
            return whole(fit, votes, likeness, odds, senders)
        fit = fit._replace(spam_filter=own._replace(shift=own.shift * vote, **learned or {}))
        senders = [each._replace(**sender) for each in senders]
        return whole(fit, votes * vote, likeness, odds * base, senders)

    return patch.object(mail, "spam_terms", terms)


def without_rows(*codes: str) -> Change:
    whole = policy.in_order
    return patch.object(policy, "in_order", lambda found: whole(set(found) - set(codes)))


VARIANTS: dict[str, Callable[[], Change]] = {
    "None": nullcontext,
    "1. Vote": lambda: inputs(vote=0),
    "2. Headers": lambda: constants(HEADERS=0),
    "3. Shared wording": lambda: constants(MAX_SHARED=1e9),
    "4. Base": lambda: inputs(base=0),
    "5. The base's errors": lambda: inputs({"base_misses": 0, "base_doubts": 0}),
    "6. Reputation": lambda: inputs(reputation=(0, 0, 0, 0)),
    "7. Sender's record": lambda: constants(WANTED_SENDER=0, JUNK_SENDER=0, REPEATED_JUNK=0),
    "8. Padding": lambda: constants(CLEAR=1e9),
    "9. Likeness to a folder": lambda: constants(LIKE_FOLDER=(-2, -1)),
    "10. Taught": lambda: without_rows(reasons.TAUGHT),
    "11. Blocked": lambda: without_rows(reasons.BLOCKED, reasons.GTUBE),
    "12. Warnings": lambda: without_rows(*reasons.WARNINGS, reasons.UNREADABLE),
    "13. Allowed": lambda: without_rows(reasons.ALLOWED),
    "14. Correspondent": lambda: without_rows(reasons.CORRESPONDENT),
    "15. Reported": lambda: without_rows(reasons.REPORTED),
}


def columns(root: Path, base: str) -> dict[str, tuple[Classifier, list[Document]]]:
    found = {}
    for name in ("posts", "recent", "trec07"):
        model = Classifier.train(documents(root / name, "train"), base=base)
        for label in (HAM, SPAM):  # A quarter of trec07 is enough.
            some = part(root / name, "test", label)[:: 4 if name == "trec07" else 1]
            found[f"`{name}` {label}"] = model, some
    ham, spam = (part(root / "posts", "train", label) for label in (HAM, SPAM))
    young = Classifier.train(ham + sorted(spam, key=arrival)[-40:], base=base)
    found["`posts` spam, from 40"] = young, found["`posts` spam"][1]
    shops = map(through_posts_server, part(root / "recent", "test", HAM))
    notices = documents(root / "notices", "test")
    found["New kinds of ham"] = found["`posts` ham"][0], [*notices, *shops]

    inbox, lessons = trained_on_inbox(root, base), root / "inbox" / "lessons"
    wanted = list(read(root / "inbox/wanted"))
    found["`inbox` wanted"] = inbox, wanted
    kept = read(root / "inbox/Maildir/.Lists")
    opening = max(kept, key=lambda document: len(document.text)).text
    old = read(root / "inbox/unwanted/old-spam")
    found["Padded spam"] = inbox, [replace(d, text=f"{opening}\n{d.text}") for d in old]
    found["Lures"] = inbox, list(read(*root.glob("inbox/unwanted/[il]*")))
    taught = trained_on_inbox(root, base)
    shared = [case for case in lessons.iterdir() if (case / "good").is_dir()]
    pests = sorted((lessons / "pest").iterdir())
    taught.learn(list(read(*(case / "lesson.eml" for case in shared), *pests[:5])), SPAM)
    found["Ham like a lesson"] = taught, list(read(*(case / "good" for case in shared)))
    found["Pest"] = taught, list(read(*pests[5:]))
    folders = read_labelled(root / "inbox" / "Maildir", folder_labels=True)
    found["`notices` filed"] = Classifier.train(folders, base=base), notices
    return found


def cell(title: str, model: Classifier, some: list[Document]) -> str:
    counts = Counter(result.verdict for result in model.classify(some))
    if title.endswith("filed"):
        return str(len(some) - counts[HAM] - counts[UNSURE] - counts[SPAM])
    return f"{counts[SPAM]} / {counts[UNSURE]}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("starter", metavar="STARTER")
    given = parser.parse_args()
    tested = columns(given.root, given.starter)

    def row(name: str) -> list[str]:
        with VARIANTS[name]():
            return [name, *(cell(title, *pair) for title, pair in tested.items())]

    print_table(["Turned off", *tested], map(row, VARIANTS))
