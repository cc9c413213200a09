"""Cross-validation: train on each fold, and score the queries that the fold left out."""

import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gbranknet.analysis.folds import Fold, Folds, make_folds
from gbranknet.analysis.tables import Displayed, TextTable
from gbranknet.arrays import Floats
from gbranknet.errors import DataError, DataWarning
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.evaluation import Evaluation
from gbranknet.metrics.evaluator import Evaluator
from gbranknet.metrics.names import default_metrics, parse_metrics
from gbranknet.training.bins import SharedBins, sharing_bins
from gbranknet.training.inputs import check_features
from gbranknet.training.parameters import main_name
from gbranknet.training.procedure import Progress
from gbranknet.training.ranker import Ranker
from gbranknet.training.trees import GBRankNet


@dataclass(repr=False)
class CrossValidation(Displayed):
    """One ranker's results.

    Attributes
    ----------
    scores : array of shape (rows,)
        Each row's score from the model that was not trained on it, in input order.
    pooled : Evaluation
        The means over all scored queries, and `.per_query`.
    per_fold : DataFrame
    models : list
        Each fold's trained model.
    seconds : list of float
        Each fold's training time, binning included.
    """

    folds: Folds
    evaluator: Evaluator
    scores: Floats
    models: list[Ranker] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    @cached_property
    def pooled(self) -> Evaluation:
        return Evaluation.of(self.evaluator, self.scores)

    @property
    def trees(self) -> list[int]:
        return [model.n_trees_ for model in self.models]

    @cached_property
    def per_fold(self) -> pd.DataFrame:
        rows = []
        for k in range(len(self.folds.test_rows)):
            own = np.flatnonzero(self.folds.of_queries == k)
            rows.append({"queries": len(own), **self.pooled.means_of(own)})
        index = pd.RangeIndex(1, len(rows) + 1, name="fold")
        return pd.DataFrame(rows, index).assign(trees=self.trees, seconds=self.seconds)

    def to_dict(self) -> dict[str, Any]:
        folds = self.per_fold.astype(object).where(self.per_fold.notna(), None).reset_index()
        return {
            "metrics": dict(self.pooled),
            "left_out": self.pooled.left_out,
            "folds": folds.to_dict("records"),
            "conventions": asdict(self.pooled.conventions),
        }

    def blocks(self) -> list[TextTable | str]:
        def row(
            name: object, queries: float, means: Any, trees: float, seconds: float
        ) -> list[str]:
            figures = [f"{means[metric]:.4f}" for metric in self.pooled]
            return [str(name), f"{queries:,.0f}", *figures, f"{trees:.0f}", f"{seconds:.1f}"]

        rows = [row(k, f.queries, f, f.trees, f.seconds) for k, f in self.per_fold.iterrows()]
        queries = len(self.folds.scored.queries)
        rows.append(
            row("pooled", queries, self.pooled, float(np.mean(self.trees)), sum(self.seconds))
        )
        header = ["fold", "queries", *self.pooled, "trees", "seconds"]
        return [TextTable(header, rows), f"Conventions: {self.pooled.conventions}."]


def cross_validate(
    data: Any,
    model: Ranker | None = None,
    *,
    folds: int = 5,
    metrics: str | Iterable[str] | None = None,
    convention: str | Conventions | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> CrossValidation:
    """Estimate how well `model` (by default `GBRankNet()`) ranks new queries.

    `data` is RankingData, (X, y, qid), files, or a LETOR folder. `options` go to `load`. Each
    fold's model stops early on queries of its own training part.
    """
    model = GBRankNet() if model is None else clone(model)
    made = make_folds(data, None, folds, seed, **options)
    evaluator = evaluator_of(made, metrics, convention or model.convention)
    results, failures = validate_all({"": model}, made, evaluator, progress)
    if failures:
        raise failures[""]
    return results[""]


def evaluator_of(
    folds: Folds, metrics: str | Iterable[str] | None, convention: str | Conventions | None
) -> Evaluator:
    conventions = Conventions.of(convention).settled(folds.labels)
    chosen = parse_metrics(metrics) if metrics else default_metrics(conventions.read(folds.labels))
    return Evaluator(folds.scored, chosen, conventions, 1.0)


def validate_all(
    rankers: Mapping[str, Ranker], folds: Folds, evaluator: Evaluator, progress: Progress | None
) -> tuple[dict[str, CrossValidation], dict[str, DataError]]:
    """Each ranker's results, or why it cannot take the data. A trained one is scored as it is."""
    results = {
        name: CrossValidation(folds, evaluator, np.zeros(len(folds.scored))) for name in rankers
    }
    failures = {}
    for k, fold in enumerate(folds):
        if k == 0:
            check_features(fold.train)
        with sharing_bins() as bins:
            for name, result in list(results.items()):
                title = f"fold {k + 1}/{len(folds.test_rows)} {name}".strip()
                ranker = _for_fold(rankers[name], k, len(folds.test_rows))
                try:
                    model, seconds = _trained(
                        ranker, fold, bins, progress and partial(_titled, progress, title)
                    )
                    result.scores[folds.test_rows[k]] = model.predict(fold.test)
                except DataError as error:
                    failures[name] = error
                    del results[name]
                else:
                    result.models.append(model)
                    result.seconds.append(seconds)
    return results, failures


def is_trained(ranker: Ranker) -> bool:
    return hasattr(ranker, "record_")


def _for_fold(ranker: Ranker, fold: int, folds: int) -> Ranker:
    """A copy with a seed of its own. One seed's luck in every fold would pass for a difference."""
    if is_trained(ranker):
        return ranker
    copy: Ranker = clone(ranker)
    for name, seed in ranker.get_params().items():
        if main_name(name) == "seed" and isinstance(seed, Integral) and 0 <= int(seed) < 2**31:
            copy.set_params(**{name: (int(seed) * folds + fold) % 2**31})
    return copy


def _trained(
    ranker: Ranker, fold: Fold, bins: SharedBins, progress: Progress | None
) -> tuple[Ranker, float]:
    if is_trained(ranker):
        return ranker, 0.0
    started = time.perf_counter() + bins.seconds_spared
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # said once already
        valid = None if ranker.has_fixed_rounds else fold.valid
        model = ranker.fit(fold.train, valid=valid, progress=progress)
    return model, time.perf_counter() + bins.seconds_spared - started


def _titled(progress: Progress, title: str, stage: str, done: int, total: int | None) -> None:
    progress(f"{title}: {stage}", done, total)
