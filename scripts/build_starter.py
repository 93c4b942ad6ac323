"""Build the bundled starter model: python scripts/build_starter.py DIR

DIR holds the unpacked public corpora. The model has no view of the route or the recipient, since
those describe other people's servers. It keeps hashed features and no examples, so it holds no
message text. "--without-tests" leaves out the parts that scripts/check_mail.py measures on.
"""

import argparse
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from mimetypes import guess_type
from pathlib import Path

import numpy as np

from textdwv import Document, read, read_labelled
from textdwv.labels import HAM, SPAM
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.fitter import fit_blocks
from textdwv.model.fitting.training import encode_fit
from textdwv.model.scoring.fit import SpamScale
from textdwv.model.settings import Settings
from textdwv.model.storage.database import Database
from textdwv.model.storage.examples import Example
from textdwv.model.storage.location import STARTER_PATH
from textdwv.model.storage.store import Mark, Store
from textdwv.text.document import Part
from textdwv.text.parse import parse

WRITTEN = Path(__file__).resolve().parent.parent / "corpora" / "written"
MAX_FEATURES, SAMPLE_SIZE = 80_000, 0.09  # These keep the file under 8 MB.
FREE_MAIL = re.compile(r"@(?:post|\w*mail)\.example")  # The written mail's invented providers.
OLD_MAIL = {HAM: 1500, SPAM: 600}  # More of 2002 would drown the mail of today.
# Held-out examples would be mostly old or model-written, and far too easy. So these were chosen by
# cross-validation over the senders of recent's train half, and on the ham of other train halves.
WEIGHTS = {"words": (0.8, 2.5, 1.5, 0), "grams": (0.4, 1.0, 0.5, 0), "signs": (0.5, 1.5, 1.3, 0)}
TEXT_TRUST = 0.8  # A plain text has no signs, and is seldom mail of today.
KNOWN_SHARE = 0.8  # Of what held-out examples reach: other people's mail has other words.
EDGES = (-0.3, 1.5, 5.5)


def written() -> Iterator[Document]:
    for path in sorted(WRITTEN.glob("*wanted-*.txt")):
        label = SPAM if path.name.startswith("unwanted") else HAM
        for number, example in enumerate(path.read_text(encoding="utf-8").split("\n%%\n")):
            head, _, body = example.strip().partition("\n\n")
            if "\nAuth:" not in head:  # Both labels get the same plain evidence.
                head = FREE_MAIL.sub("@gmail.example", head).replace(".example", ".com")
                head += f"\nAuth: pass\nFormat: {'html' if number % 2 else 'text'}"
            fields = dict(re.findall(r"(?m)^([\w-]+): *(.*)", head.replace(".example", "")))
            yield replace(_as_mail(fields, body.replace(".example", "")), label=label)


def _as_mail(fields: dict[str, str], body: str) -> Document:
    """Turn the shorthand of corpora/written/README.md into the fields that it stands for."""
    host = fields["From"].rpartition("@")[2].strip(">")
    signer = "other.example" if fields["Auth"] == "other" else host
    lines = [
        f"{name}: {fields[name]}" for name in ("From", "Subject", "Reply-To") if name in fields
    ]
    result = fields["Auth"].replace("other", "pass")
    lines.append(f"Authentication-Results: mx; dkim={result} header.d={signer}")
    lines.append(f"To: {fields.get('To', 'reader@example.org')}")
    if "Bulk" in fields:
        lines.append("List-Unsubscribe: <>")
    lines += ["Content-Type: text/plain; charset=utf-8", "", body]
    document = parse("\n".join(lines).encode())
    names = [fields["Attachment"]] if "Attachment" in fields else []
    return replace(
        document,
        parts=(Part(document.text, fields["Format"] == "html"),),
        links=tuple((host, "") for host in fields.get("Links", "").split()),
        attachments=tuple(f"{guess_type(name)[0]} {name}" for name in names),
    )


def gathered(root: Path, with_tests: bool) -> list[Document]:
    halves = ["train", "test"] if with_tests else ["train"]
    found = [*written(), *read_labelled(*(root / "recent" / half for half in halves))]
    found += read_labelled((SPAM, root / "modern/test/spam.mbox"))
    old = list(read_labelled(*(root / "spamassassin" / half for half in halves)))
    # Its only mail in other scripts is spam, which would teach that those scripts are.
    old = [d for d in old if len(d.text.encode(errors="replace")) < 1.1 * len(d.text)]
    for label, count in OLD_MAIL.items():
        found += sorted((d for d in old if d.label == label), key=lambda d: d.id)[:count]
    if with_tests:
        notices = (root / "inbox/wanted" / kind for kind in ("shipping", "bounces", "templates"))
        found += [replace(document, label=HAM) for document in read(*notices)]
    return list({document.id: document for document in found}.values())


def build(documents: list[Document], target: Path) -> None:
    examples = [Example.of(document, document.label or "", False) for document in documents]
    settings = Settings(base="none", sample_size=SAMPLE_SIZE)
    recipe = settings.recipe._replace(views=tuple(WEIGHTS), max_features=MAX_FEATURES)
    block = Block.of(examples, documents, recipe)
    fit = fit_blocks([block], range(len(examples)), settings, recipe)
    calibration = fit.calibration._replace(
        weights=np.outer([TEXT_TRUST, 1], np.concatenate(list(WEIGHTS.values()))),
        usual_limits=fit.calibration.usual_limits * KNOWN_SHARE,
        maturity=1.0,
    )
    fit = fit._replace(
        calibration=calibration, fingerprints=fit.fingerprints[:0], identities=None,
        scale=SpamScale(edges=EDGES),
    )  # fmt: skip
    store = Store(Database())
    store.commit_fit(Mark(), [], [], *encode_fit(fit, settings))
    target.unlink(missing_ok=True)
    with store.database.reading() as source, closing(sqlite3.connect(target)) as copy:
        source.backup(copy)
    print(f"Wrote {target}: {target.stat().st_size / 1e6:.1f} MB from {len(examples):,} messages.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("--output", type=Path, default=Path(STARTER_PATH))
    parser.add_argument("--without-tests", action="store_true")
    arguments = parser.parse_args()
    build(gathered(arguments.root, not arguments.without_tests), arguments.output)
