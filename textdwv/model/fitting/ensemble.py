"""Fit the views, draft the members and index their examples."""

from collections.abc import Mapping

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.ensemble.drafting import Draft
from textdwv.ensemble.members import Members, member_errors
from textdwv.model.fitting.targets import Targets
from textdwv.model.fitting.views import fit_view
from textdwv.model.scoring.text_ensemble import TextEnsemble
from textdwv.model.settings import Recipe, Settings
from textdwv.vectors.rows import Rows, Scattered
from textdwv.vectors.views import VIEWS

SAMPLE_SIZE = 0.2  # Larger samples mostly share the same nearest example, and so agree.
MAX_SAMPLE = 3000  # Examples per member, unless the user chooses: it bounds the cost of a search.
JUDGED = 500  # Examples on which each member's accuracy is measured.


def fit_ensemble(
    counts: Mapping[str, Rows | Scattered],
    targets: Targets,
    rows: Ints,
    settings: Settings,
    recipe: Recipe,
    judged: bool = True,
) -> TextEnsemble:
    """Fit on the examples in ``rows``, which are then numbered from 0.

    Unless ``judged``, the members get no static weights, which only one combiner reads.
    """
    targets, is_mail = targets.take(rows), any(VIEWS[name].mail_only for name in counts)
    views, vectors = {}, {}
    for name, some in counts.items():
        views[name], vectors[name] = fit_view(
            VIEWS[name], some.take(rows), targets, recipe, is_mail
        )
    # The members meet an example once for each of its classes.
    examples, classes = targets.has().nonzero()
    last: dict[bytes, TextEnsemble] = {}

    def index(samples: list[Ints]) -> TextEnsemble:
        used, members = Members.group(samples, classes, len(targets.classes)).compact()
        if (key := used.tobytes() + members.rows.tobytes() + members.counts.tobytes()) not in last:
            held, exact = examples[used], not recipe.kept_features
            indexed = {
                name: view.holding(vectors[name].take(held), classes[used], exact)
                for name, view in views.items()
            }
            last.clear()
            last[key] = TextEnsemble(indexed, recipe.kept_features, held, members, np.zeros(0))
        return last[key]

    def mistakes(samples: list[Ints], tested: Ints) -> Bools:
        ensemble, own = index(samples), examples[tested]
        found = [ensemble.search(name, vectors[name].take(own), own) for name in views]
        return np.array([member_errors(distances, classes[tested]) for distances in found])

    usual = 1 / settings.members if settings.resampler == "partition" else SAMPLE_SIZE
    size = settings.sample_size or min(usual, MAX_SAMPLE / len(classes))
    draft = Draft(
        classes, mistakes, settings.resampler, settings.members, size, settings.drop_weak,
        settings.seed, JUDGED,
    )  # fmt: skip
    ensemble = index(draft.samples)
    return ensemble._replace(alphas=draft.alphas(len(views))) if judged else ensemble
