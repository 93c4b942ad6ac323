"""Build the bundled starter model: python scripts/build_starter.py DIR/spamassassin

The model sees subjects and bodies only, since the corpus's headers describe other people's
servers. It keeps hashed features and no examples, so it holds no message text.
"""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

from textdwv import read_labelled
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.fitter import fit_blocks
from textdwv.model.fitting.training import encode_fit
from textdwv.model.settings import Settings
from textdwv.model.storage.database import Database
from textdwv.model.storage.examples import Example
from textdwv.model.storage.location import STARTER_PATH
from textdwv.model.storage.store import Mark, Store

MAX_FEATURES, SAMPLE_SIZE = 70_000, 0.03  # These keep the file under 5 MB.
# Both were chosen on the train halves of other corpora, where at most 0.7% of ham is flagged.
SMOOTHING = 1.0
TRUST = 0.6  # Mail has changed since 2002, so the evidence counts for less.


def build(corpus: Path, target: Path) -> None:
    documents = list({d.id: d for d in read_labelled(corpus / "train", corpus / "test")}.values())
    examples = [Example.of(document, document.label or "", False) for document in documents]
    settings = Settings(sample_size=SAMPLE_SIZE)
    recipe = settings.recipe._replace(
        views=("words", "grams"), max_features=MAX_FEATURES, smoothing=SMOOTHING
    )
    fit = fit_blocks(
        [Block.of(examples, documents, recipe)], range(len(examples)), settings, recipe
    )
    fit = fit._replace(
        calibration=fit.calibration._replace(maturity=TRUST), fingerprints=fit.fingerprints[:0]
    )
    store = Store(Database())
    store.commit_fit(Mark(), [], [], *encode_fit(fit, settings))
    target.unlink(missing_ok=True)
    with store.database.reading() as source, closing(sqlite3.connect(target)) as copy:
        source.backup(copy)
    print(f"Wrote {target}: {target.stat().st_size / 1e6:.1f} MB from {len(examples):,} messages.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the unpacked spamassassin corpus")
    parser.add_argument("--output", type=Path, default=Path(STARTER_PATH))
    arguments = parser.parse_args()
    build(arguments.corpus, arguments.output)
