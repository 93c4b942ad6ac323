"""Build the bundled starter model: python scripts/build_starter.py DIR

DIR holds the unpacked public corpora. The model has no view of the route or the recipient, since
those describe other people's servers. Its weights and thresholds come from leaving out one source
of mail at a time. "--without-tests" leaves out the parts that scripts/check_mail.py measures on.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from mimetypes import guess_type
from pathlib import Path

import numpy as np
from halves import documents, print_table

from textdwv import Document, read
from textdwv.arrays import Bools, Floats
from textdwv.ensemble.learned import fit_weights
from textdwv.labels import HAM, SPAM
from textdwv.model.classifier import Classifier
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.calibration import HeldOut
from textdwv.model.fitting.fitter import Fitter, encode_fit
from textdwv.model.fitting.folds import Targets
from textdwv.model.scoring.combiner import INPUTS
from textdwv.model.scoring.fit import Calibration, Fit, Memory, SpamFilter
from textdwv.model.scoring.odds import HAM_ENDS, SPAM_BEGINS
from textdwv.model.settings import Settings
from textdwv.model.storage.database import Database
from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import STARTER_PATH, Mark, Store
from textdwv.text.parse import parse
from textdwv.vectors.rows import Scattered

WRITTEN = Path(__file__).resolve().parent.parent / "corpora" / "written"
VIEWS = ("words", "signs")
MAX_FEATURES, SAMPLE_SIZE = 250_000, 0.05
OLD_WEIGHT = 0.3  # More of 2002 would drown the mail of today.
# Where the source that holds a kind of mail is left out, this much wanted mail may be called spam,
# and this much spam ham. With every source in, far less is.
FALSE_SPAM, FALSE_HAM = 0.01, 0.1
SIGNS = np.array([-1, 1, 1, 1])  # Of the fields of `Reputation`, whose weights cannot be negative.

FREE_MAIL = re.compile(r"@(?:post|\w*mail)\.example")  # The written mail's invented providers.
# The corpora's own recipients, whom phishing names all the time.
RECIPIENT = re.compile(
    r"(?i)(?:osst-users|industrypack-devel)(?:@lists\.sourceforge\.net)?"
    r"|(?:lists\.)?sourceforge\.net|example\.com"
)
YEAR = re.compile(r"(?<![\d.])20[012]\d(?!\d)")

Sources = dict[str, list[Document]]


def written() -> Iterator[tuple[str, Document]]:
    """Yield each message with its series, which was written at one go."""
    for path in sorted(WRITTEN.glob("*wanted-*.txt")):
        kind, _, number = path.stem.partition("-")
        for example in path.read_text(encoding="utf-8").split("\n%%\n"):
            head, _, body = example.strip().partition("\n\n")
            if "\nAuth:" not in head:  # Both labels get the same plain evidence.
                head = FREE_MAIL.sub("@gmail.example", head) + "\nAuth: pass"
                head = head.replace(".example", ".com")
            head, body = (re.sub(r"\.example\b(?!\.com)", "", text) for text in (head, body))
            document = _as_mail(dict(re.findall(r"(?m)^([\w-]+): *(.*)", head)), body)
            series = f"written {max(int(number) // 10, 1)}"
            yield series, replace(document, label=HAM if kind == "wanted" else SPAM)


def _as_mail(fields: dict[str, str], body: str) -> Document:
    """Turn the shorthand of corpora/written/README.md into the fields that it stands for."""
    host = fields["From"].rpartition("@")[2].strip(">")
    result = {
        "pass": f"dkim=pass header.d={host}",
        "other": "dkim=pass header.d=other.example",
        "fail": f"dmarc=fail header.from={host}",
        "none": "none",
    }[fields["Auth"]]
    lines = [
        f"{name}: {fields[name]}" for name in ("From", "Subject", "Reply-To") if name in fields
    ]
    lines += [
        f"Authentication-Results: mx; {result}",
        f"To: {fields.get('To', 'user@example.com')}",
    ]
    document = parse(
        "\n".join([*lines, "Content-Type: text/plain; charset=utf-8", "", body]).encode()
    )
    names = [fields["Attachment"]] if "Attachment" in fields else []
    return replace(
        document,
        links=tuple((host, "") for host in fields.get("Links", "").split()) or document.links,
        attachments=tuple(f"{guess_type(name)[0]} {name}" for name in names),
    )


def readdressed(document: Document) -> Document:
    """Give a message a recipient and a year of its own, so that neither tells its source."""
    home, year = f"{document.id[:8]}.com", str(2000 + int(document.id[:8], 16) % 30)

    def changed(text: str) -> str:
        return RECIPIENT.sub(
            lambda old: f"user@{home}" if "@" in old[0] else home if "." in old[0] else "user",
            YEAR.sub(year, text),
        )

    return replace(
        document,
        text=changed(document.text),
        subject=changed(document.subject),
        headers=changed(document.headers.decode("latin-1")).encode("latin-1"),
        links=tuple((changed(host), changed(named)) for host, named in document.links),
    )


def gathered(root: Path, with_tests: bool) -> Sources:
    halves = ["train", "test"] if with_tests else ["train"]
    sources: Sources = {
        name: [document for half in halves for document in documents(root / name, half)]
        for name in ("posts", "recent")
    }
    # Its test half is left for measuring. Its only mail in other scripts is spam, which would
    # teach that those scripts are.
    old = documents(root / "spamassassin", "train")
    sources["spamassassin"] = [
        d for d in old if len(d.text.encode(errors="replace")) < 1.1 * len(d.text)
    ]
    sources["notices"] = documents(root / "notices", "train")  # Its test is only for measuring.
    sources["modern"] = [d for d in documents(root / "modern", "test") if d.label == SPAM]
    if with_tests:
        notices = (root / "inbox/wanted" / kind for kind in ("shipping", "bounces", "templates"))
        sources["inbox"] = [replace(document, label=HAM) for document in read(*notices)]
    for series, document in written():
        sources.setdefault(series, []).append(document)
    return sources


def build(sources: Sources, target: Path) -> None:
    named = {d.id: (name, readdressed(d)) for name, some in sources.items() for d in some}
    names, found = zip(*(named[id] for id in sorted(named)), strict=True)
    source, is_spam = np.array(names), np.array([document.label == SPAM for document in found])
    weights = _weights(source, is_spam)
    examples = [
        Example(d.id, d.label, False, True, b"", weight=w)
        for d, w in zip(found, weights, strict=True)
    ]
    settings = Settings(base="none", sample_size=SAMPLE_SIZE)
    recipe = settings.recipe._replace(views=VIEWS, max_features=MAX_FEATURES)
    block, targets = Block.of(examples, found, recipe), Targets.of(examples)
    counts = {view: Scattered([block.counts[view]], np.arange(len(found))) for view in VIEWS}
    folds = [np.flatnonzero(source == name) for name in sources]
    ensemble, held_out = Fitter(targets, counts, settings, recipe).run(folds, jobs=2)

    rows = held_out.rows
    inputs = _inputs(held_out, block.details.reputations[rows])
    is_spam, counted = is_spam[rows], weights[rows]
    chosen = _chosen(inputs, is_spam, counted)
    _report(source[rows], is_spam, inputs @ chosen)
    of_views, reputation, (more, less) = np.split(chosen, [len(VIEWS), -2])
    # A plain text has no signs, and is seldom mail of today, so its words must outdo all ham's.
    highest = inputs[~is_spam, 0].max()
    of_text = [min(of_views[0], (SPAM_BEGINS - more + less) / highest), 0]
    by_input = np.kron([of_text, of_views], np.array(INPUTS) == "prototype").astype(float)
    ids = np.array([example.id.encode() for example in examples], "S")
    fit = Fit(
        targets.classes,
        ensemble,
        Calibration(by_input, None, 1.0),
        Memory(ids, targets.labels, np.zeros(len(ids), bool), None),
        SpamFilter(SIGNS * reputation, float(more - less)),
    )
    store = Store(Database())
    store.commit_fit(Mark(), [], [], *encode_fit(fit, settings))
    target.unlink(missing_ok=True)
    Classifier(store).export(target)
    print(f"Wrote {target}: {target.stat().st_size / 1e6:.1f} MB from {len(examples):,} messages.")


def _weights(source: np.ndarray, is_spam: Bools) -> Floats:
    """Let each label of each source count by the square root of its size, with a mean of 1."""
    _, groups, sizes = np.unique(
        np.char.add(source, is_spam.astype(str)), return_inverse=True, return_counts=True
    )
    weights = np.where(source == "spamassassin", OLD_WEIGHT, 1) / np.sqrt(sizes[groups])
    return weights / weights.mean()


def _inputs(held_out: HeldOut, reputations: Bools) -> Floats:
    """Return the terms of each message's log odds, before their weights. The last two are ±1.

    The members add next to nothing on a new source, and every model would pay for their search.
    """
    by_class = held_out.evidence.inputs[..., INPUTS.index("prototype")]
    ones = np.ones(len(reputations))
    return np.column_stack([by_class[:, 1] - by_class[:, 0], SIGNS * reputations, ones, -ones])


def _chosen(inputs: Floats, is_spam: Bools, counted: Floats) -> Floats:
    """Fit the weights, then scale and shift them so that the verdicts begin where they may."""
    pairs = np.stack([np.zeros_like(inputs), inputs], axis=1)
    weights = fit_weights(pairs, is_spam.astype(int), np.zeros(inputs.shape[1]), 1.0, counted)
    odds = inputs @ weights
    spam_begins = _quantile(odds[~is_spam], counted[~is_spam], 1 - FALSE_SPAM)
    ham_ends = _quantile(odds[is_spam], counted[is_spam], FALSE_HAM)
    scale = (SPAM_BEGINS - HAM_ENDS) / (spam_begins - ham_ends)
    weights *= scale
    weights[-2] += SPAM_BEGINS - scale * spam_begins
    return weights


def _quantile(values: Floats, counted: Floats, share: float) -> float:
    return float(np.quantile(values, share, weights=counted, method="inverted_cdf"))


def _report(source: np.ndarray, is_spam: Bools, odds: Floats) -> None:
    verdicts = np.searchsorted([HAM_ENDS, SPAM_BEGINS], odds)

    def cell(rows: Bools) -> str:
        counts = np.bincount(verdicts[rows], minlength=3)
        return " / ".join(f"{count:,}" for count in counts) if rows.any() else ""

    print_table(
        ["Source left out", "Its ham: ham / unsure / spam", "Its spam"],
        (
            [name, *(cell((source == name) & (is_spam == x)) for x in (0, 1))]
            for name in np.unique(source)
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("--output", type=Path, default=Path(STARTER_PATH))
    parser.add_argument("--without-tests", action="store_true")
    arguments = parser.parse_args()
    build(gathered(arguments.root, not arguments.without_tests), arguments.output)
