"""Cross-validation: train on each fold, and score the queries that the fold left out."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gbranknet.analysis.fitting import Fitting
from gbranknet.analysis.folds import Folds, make_folds
from gbranknet.analysis.tables import Displayed, TextTable
from gbranknet.arrays import Floats
from gbranknet.errors import DataError
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.evaluation import Evaluation
from gbranknet.metrics.evaluator import Evaluator
from gbranknet.metrics.names import default_metrics, parse_metrics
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
        Each fold's training time, binning included: CPU time, where folds train side by side.
    """

    folds: Folds
    evaluator: Evaluator
    scores: Floats
    models: list[Ranker]
    seconds: list[float]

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
    fitting, results = Fitting(rankers, folds, progress), {}
    for name, fits in fitting.fits.items():
        scores = np.zeros(len(folds.scored))
        scores[np.concatenate(folds.test_rows)] = np.concatenate([fit.scores for fit in fits])
        models, seconds = [fit.model for fit in fits], [fit.seconds for fit in fits]
        results[name] = CrossValidation(folds, evaluator, scores, models, seconds)
    return results, fitting.failures
