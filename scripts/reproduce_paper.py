"""Reproduce the accuracy table of Valdovinos and Sánchez (2009) on its ten UCI tables.

Usage: python scripts/reproduce_paper.py DIR
       python scripts/reproduce_paper.py --text CORPUS...

DIR holds cancer.csv, heart.csv and so on. With --text, the same combiners are tried on corpora,
each a directory of train and test, or of train.jsonl and test.jsonl. The output is Markdown.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import wilcoxon

from textdwv.arrays import Floats, Ints
from textdwv.ensemble.names import RESAMPLERS
from textdwv.errors import TextdwvError
from textdwv.evaluation import evaluate
from textdwv.evaluation.corpus import Dataset
from textdwv.evaluation.dataset import SIZES, Split, Trial, plain
from textdwv.evaluation.loading import Reader
from textdwv.evaluation.splits import stratified_folds
from textdwv.model.settings import Settings
from textdwv.parallel import cores, ordered_map

TABLES = (
    "cancer", "heart", "liver", "pima", "iris", "vehicle", "wine", "german", "phoneme", "waveform",
)  # fmt: skip
PUBLISHED = {
    "plain 1-NN": (95.62, 58.15, 65.22, 65.88, 96.00, 64.24, 72.35, 65.21, 76.08, 77.96),
    "majority": (96.35, 62.96, 65.80, 72.81, 98.00, 62.34, 75.88, 70.21, 75.93, 83.20),
    "average": (96.20, 64.81, 66.09, 72.68, 97.33, 64.48, 77.65, 70.81, 76.51, 83.20),
    "shepard": (96.35, 61.11, 65.80, 68.37, 97.33, 65.56, 73.53, 68.11, 75.97, 83.06),
    "modified-shepard": (96.35, 61.85, 65.80, 68.24, 96.67, 65.19, 74.12, 66.91, 76.56, 78.20),
    "inverse": (96.20, 64.81, 64.93, 71.90, 97.33, 64.48, 77.65, 70.81, 76.51, 83.54),
    "dudani": (95.89, 58.52, 60.87, 67.58, 96.67, 64.24, 75.95, 67.34, 76.02, 83.22),
}
COMBINERS = list(PUBLISHED)[1:]
TEXT_COMBINERS = ("majority", "inverse", "shepard", "modified-shepard", "dudani", "fuzzy-max")
NINE = [name != "phoneme" for name in TABLES]  # The paper's phoneme figures fit no known table.
FOLDS = 5
INNER_FOLDS = 3
# One deal into folds moves a small table's accuracy by two points, so those are dealt repeatedly.
REPEATS = 3
SMALL = 1000


class Fold(NamedTuple):
    """Accuracies in percent. The arrays have shape (combiners, resamplers and sizes)."""

    plain: float
    tested: Floats
    inside: Floats  # By cross-validation within the training rows.


def splits_of(dataset: Dataset, rows: Ints, folds: int, seed: int) -> list[Split]:
    """Stratify as the paper does, which takes no care of equal rows."""
    splits = stratified_folds(dataset.targets.labels[rows], np.arange(len(rows)), folds, seed)
    return [Split(rows[train], rows[test]) for train, test in splits]


def accuracies(dataset: Dataset, split: Split, seed: int) -> tuple[float, Floats]:
    grid = [
        Settings(resampler=resampler, combiner=combiner, members=size, sample_size=None, seed=seed)
        for combiner, resampler, size in product(COMBINERS, RESAMPLERS, SIZES)
    ]
    found = dataset.predict(Trial(plain(Settings()), variants=grid), split)
    truth = dataset.targets.labels[split.test]
    of_grid = (found.variants == truth[:, None]).mean(axis=0).reshape(len(COMBINERS), -1)
    return 100 * float(np.mean(found.labels == truth)), 100 * of_grid


def run_fold(dataset: Dataset, task: tuple[Split, int]) -> Fold:
    split, seed = task
    inner = splits_of(dataset, split.train, INNER_FOLDS, seed)
    inside = np.mean([accuracies(dataset, part, seed)[1] for part in inner], axis=0)
    return Fold(*accuracies(dataset, split, seed), inside)


def run_table(dataset: Dataset, jobs: int) -> Floats:
    """Return 1-NN and each combiner under the two protocols; shape (2, methods)."""
    rows = np.arange(len(dataset.targets.labels))
    seeds = range(REPEATS if len(rows) <= SMALL else 1)
    tasks = [(split, seed) for seed in seeds for split in splits_of(dataset, rows, FOLDS, seed)]
    folds = ordered_map(partial(run_fold, dataset), tasks, jobs)
    nearest, tested, inside = map(np.array, zip(*folds, strict=True))
    best_of = tested.reshape(len(seeds), FOLDS, *tested.shape[1:]).mean(axis=1).max(axis=2)
    chosen = np.take_along_axis(tested, inside.argmax(axis=2, keepdims=True), axis=2)[:, :, 0]
    return np.array([[nearest.mean(), *ours.mean(axis=0)] for ours in (best_of, chosen)])


def markdown(title: str, ours: Floats) -> str:
    """``ours`` has shape (methods, tables)."""
    lines = [f"### {title}", "", f"| | {' | '.join(TABLES)} | mean of nine |"]
    lines.append("|---" * (len(TABLES) + 2) + "|")
    for (name, published), row in zip(PUBLISHED.items(), ours, strict=True):
        both = [np.append(x, np.mean(x, where=NINE)) for x in (row, published)]
        cells = [f"{our:.2f} ({their:.2f})" for our, their in zip(*both, strict=True)]
        lines.append(f"| {name} | {' | '.join(cells)} |")
    lines += ["", "| Against majority, on all ten | Points | Wins | Losses | Wilcoxon p |"]
    lines.append("|---" * 5 + "|")
    for name, row in zip(COMBINERS[1:], ours[2:], strict=True):
        leads = (row - ours[1]).round(6)
        p_value = wilcoxon(leads).pvalue if leads.any() else 1.0
        wins, losses = (leads > 0).sum(), (leads < 0).sum()
        lines.append(f"| {name} | {leads.mean():+.2f} | {wins} | {losses} | {p_value:.2f} |")
    return "\n".join([*lines, ""])


def findings(best_of: Floats) -> str:
    published = np.array(list(PUBLISHED.values()))[:, NINE]
    gaps = np.abs(best_of[0, NINE] - published[0])
    means = best_of[1:, NINE].mean(axis=1)
    return (
        f"Without phoneme, plain 1-NN is within {gaps.max():.2f} points of the paper. "
        f"Our best combiner, {COMBINERS[means.argmax()]}, averages {means.max():.2f}; "
        f"the paper's best figure for each table averages {published.max(axis=0).mean():.2f}."
    )


def print_tables(directory: Path) -> None:
    datasets = [Reader().read(directory / f"{name}.csv").dataset() for name in TABLES]
    best_of, chosen = np.stack([run_table(dataset, cores()) for dataset in datasets], axis=2)
    print("Accuracy in percent: ours (published).\n")
    print(markdown("Resampler and size chosen on the test folds, as in the paper", best_of))
    print(markdown("Resampler and size chosen inside the training folds", chosen))
    print(findings(best_of))


def text_row(corpus: Path) -> str:
    """Give each combiner's mean errors, and how often it beats and trails majority."""
    suffix = "" if (corpus / "train").exists() else ".jsonl"
    train, test = corpus / f"train{suffix}", corpus / f"test{suffix}"
    default, nearest, *variants = evaluate(train, test=test, compare=True, jobs=cores()).comparison
    errors = {
        name: np.array([one.errors for one in variants if one.settings.combiner == name])
        for name in TEXT_COMBINERS
    }
    cells = [corpus.name, f"{nearest.errors:,}"]
    for name, counts in errors.items():
        leads = errors["majority"] - counts
        record = f" ({(leads > 0).sum()}:{(leads < 0).sum()})" * (name != "majority")
        cells.append(f"{counts.mean():,.0f}{record}")
    return f"| {' | '.join(cells)} | {default.errors:,} |"


def print_texts(corpora: list[Path]) -> None:
    print(f"| | plain 1-NN | {' | '.join(TEXT_COMBINERS)} | default model |")
    print("|---" * (len(TEXT_COMBINERS) + 3) + "|")
    for corpus in corpora:
        print(text_row(corpus), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    inputs = parser.add_mutually_exclusive_group(required=True)
    inputs.add_argument("directory", nargs="?", type=Path, help="holds the ten tables as NAME.csv")
    inputs.add_argument("--text", nargs="+", type=Path, metavar="CORPUS", help="compare on text")
    arguments = parser.parse_args()
    try:
        if arguments.text:
            print_texts(arguments.text)
        else:
            print_tables(arguments.directory)
    except TextdwvError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
