"""`evaluate` and its result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gbranknet.arrays import Floats, Ids, Ints, finite
from gbranknet.data.columns import column_names
from gbranknet.data.dataset import RankingData
from gbranknet.errors import SettingError
from gbranknet.io.inputs import Data, are_files, as_data, given_options, is_triple
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.evaluator import Evaluator, defined, weighted_mean
from gbranknet.metrics.names import Metric, choose_metrics


class Evaluation(dict[str, float]):
    """A dict from each metric's name to its mean over the queries, with the detail behind it.

    Attributes
    ----------
    per_query : DataFrame
        A row for each query and a column for each metric. NaN marks a query that is left out.
    left_out : dict
        How many queries each metric left out.
    conventions : Conventions

    Examples
    --------
    >>> import gbranknet as gb
    >>> result = gb.evaluate([1, 0, 0, 0], [2, 1, 2, 1], ["a", "a", "b", "b"], "mrr")
    >>> result["mrr"], result.left_out, result.per_query["mrr"].tolist()
    (1.0, {'mrr': 1}, [1.0, nan])
    """

    def __init__(
        self, values: dict[str, Floats], query_ids: Ids, weights: Floats, conventions: Conventions
    ) -> None:
        self._values, self._query_ids = values, query_ids
        self.weights, self.conventions = weights, conventions
        means = self.means_of(slice(None))
        super().__init__({name: defined(Metric.parse(name), mean) for name, mean in means.items()})

    @classmethod
    def of(cls, evaluator: Evaluator, scores: ArrayLike) -> Self:
        values = dict(zip(map(str, evaluator.metrics), evaluator.per_query(scores), strict=True))
        return cls(values, evaluator.queries.ids, evaluator.query_weights, evaluator.conventions)

    def values_of(self, metric: str) -> Floats:
        return self._values[metric]

    def means_of(self, queries: Ints | slice) -> dict[str, float]:
        """The means over some of the queries, given by their places in `per_query`."""
        return {
            name: weighted_mean(v[queries], self.weights[queries])
            for name, v in self._values.items()
        }

    @property
    def per_query(self) -> pd.DataFrame:
        return pd.DataFrame(self._values, index=pd.Index(self._query_ids, name="qid"))

    @property
    def left_out(self) -> dict[str, int]:
        return {name: int(np.isnan(values).sum()) for name, values in self._values.items()}


def evaluate(
    y: ArrayLike | Data,
    scores: ArrayLike,
    qid: ArrayLike | None = None,
    metrics: str | Iterable[str] | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    doc_id: ArrayLike | None = None,
    sigma: float = 1.0,
    convention: str | Conventions | None = None,
    **options: Any,
) -> Evaluation:
    """Measure how well `scores` order each query's documents.

    Parameters
    ----------
    y : array of shape (rows,); or path, table or RankingData
        The labels, or data that has them and the query ids. Rows may come in any order.
    scores, qid : arrays of shape (rows,)
    metrics : str or list of str
        ndcg, err, map, mrr and precision, each with an optional "@k"; pair_accuracy, spearman and
        ranknet_cost. By default ndcg@10, err@10, map and mrr; with negative labels, spearman and
        pair_accuracy.
    sample_weight : array of shape (rows,)
        A query counts in the means by the mean of its rows' positive weights.
    doc_id : array of shape (rows,)
        Breaks ties under the "trec" convention.
    sigma : float
        The σ of ranknet_cost.
    convention : "default", "lightgbm", "trec" or Conventions
    **options
        Single fields of `Conventions`, such as `gain="linear"`, and keywords of `load`.

    Returns
    -------
    Evaluation
        A dict from each metric's name to its mean, with the detail attached.

    Examples
    --------
    >>> import gbranknet as gb
    >>> gb.evaluate([1, 0, 0, 1], [0.9, 0.1, 0.7, 0.3], [1, 1, 2, 2], ["mrr", "precision@1"])
    {'mrr': 0.75, 'precision@1': 0.5}
    """
    changes, options = split_keywords(options)
    conventions = Conventions.of(convention, **changes)
    is_table = len(column_names(y) or ()) > 1  # a single column is the labels
    if is_table or is_triple(y) or are_files(y) or isinstance(y, RankingData):
        if is_table and not (qid is None or isinstance(qid, str)):
            raise SettingError("a table brings its own query ids, so qid can only name a column")
        data = as_data(y, None, qid, doc_id=doc_id, **options)
    else:
        labels = finite(y, "y")
        data = as_data(np.empty((len(labels), 0)), labels, qid, doc_id=doc_id, **options)
    return evaluate_data(data.weighted(sample_weight), scores, metrics, conventions, sigma)


def split_keywords(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of `Conventions` among a call's keywords, and those of `load`."""
    names = [field.name for field in fields(Conventions)]
    options = given_options(options, also_known=names)
    return {name: options.pop(name, None) for name in names}, options


def evaluate_data(
    data: RankingData,
    scores: ArrayLike,
    metrics: str | Iterable[str] | None,
    conventions: Conventions,
    sigma: float,
) -> Evaluation:
    chosen = choose_metrics(metrics, conventions, data.y)
    return Evaluation.of(Evaluator(data, chosen, conventions, sigma), scores)
