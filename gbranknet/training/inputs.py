"""From the arguments of `fit` to data that is fit to train on."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gbranknet.arrays import weights
from gbranknet.data.dataset import RankingData
from gbranknet.data.pairs import clicks_over_skips
from gbranknet.data.schema import Schema
from gbranknet.errors import DataError, DataWarning, SettingError, unknown
from gbranknet.metrics.leaks import likely_leaks

CLICK_MODELS = ("offsets", "skip_above")


def as_data(X: Any, y: Any = None, qid: Any = None, like: Schema | None = None) -> RankingData:
    """RankingData as it is, or arrays or an (X, y, qid) tuple as RankingData."""
    if isinstance(X, tuple) and y is None and qid is None:
        if len(X) != 3:
            raise SettingError("data as a tuple must be (X, y, qid)")
        X, y, qid = X
    if not isinstance(X, RankingData):
        X = RankingData.from_arrays(X, y, qid, like=like)
    elif y is not None or qid is not None:
        raise SettingError("RankingData brings its own y and qid; pass its X to use others")
    data: RankingData = X
    return data if like is None else data.conformed_to(like)


def weighted(
    data: RankingData, by_row: ArrayLike | None, by_query: Mapping[Any, float] | None = None
) -> RankingData:
    factors = []
    if by_row is not None:
        factors.append(weights(by_row, "sample_weight", len(data)))
    if by_query is not None:
        if not isinstance(by_query, Mapping | pd.Series):
            raise SettingError("query_weight must map each query id to its weight")
        if missing := [query for query in data.queries.ids.tolist() if query not in by_query]:
            raise DataError(f"query_weight has no weight for query {missing[0]!r}")
        listed = [by_query[query] for query in data.queries.ids.tolist()]
        factors.append(data.queries.expand(weights(listed, "query_weight", len(listed))))
    if not factors:
        return data
    return replace(
        data, weight=np.prod(factors, axis=0) * (1 if data.weight is None else data.weight)
    )


def without_weightless_rows(data: RankingData) -> RankingData:
    """Their labels must not decide the gain, or when to stop."""
    return data if data.weight is None or data.weight.all() else data.take(data.weight > 0)


def teachable(data: RankingData, clicks: str) -> RankingData:
    """`data` with its click model applied, once it is known to have pairs."""
    if clicks not in CLICK_MODELS:
        raise unknown("click model", clicks, CLICK_MODELS)
    if data.pairs is None and not data.has_labels:
        raise data.error("training needs a label on every row (y), or explicit pairs")
    if clicks == "skip_above":
        if data.position is None or data.pairs is not None:
            raise SettingError("skip_above makes its pairs from click labels and shown positions")
        pairs = clicks_over_skips(data.y, data.position, data.queries)
        if not len(pairs):
            raise data.error("no click is below a skipped result, so there are no pairs")
        data = replace(data, pairs=pairs, position=None)
    if data.queries.sizes.max() == 1 and data.weight is None:
        raise data.error("every query has one row, so there are no pairs; are the query ids right?")
    if not data.usable_queries().any():
        raise data.error("no query has two different labels, so there are no pairs to rank")
    return data


def check_features(data: RankingData) -> None:
    if data.schema.width == 0:
        raise data.error("there are no features")
    if not data.features_vary():
        raise data.error("no feature differs within a query, so no split could rank anything")
    warn_of_leaks(likely_leaks(data))


def warn_of_leaks(leaks: dict[str, float]) -> None:
    for name, accuracy in leaks.items():
        message = f"{name!r} alone orders {accuracy:.1%} of the pairs; does it leak the label?"
        warnings.warn(message, DataWarning, stacklevel=4)


def warn_of_shared_queries(shared: int, role: str) -> None:
    if shared:
        message = f"{shared:,} query ids are in both the training and the {role} data"
        warnings.warn(
            f"{message}; if they are the same queries, its figures are too good",
            DataWarning,
            stacklevel=3,
        )
