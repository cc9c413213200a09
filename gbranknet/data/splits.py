"""Splits that keep each query whole."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gbranknet.arrays import Ints
from gbranknet.data.dataset import RankingData
from gbranknet.data.queries import Queries
from gbranknet.data.searches import searches
from gbranknet.errors import DataError, require_count


def query_folds(qid: ArrayLike, folds: int = 5, random_state: int = 0) -> list[tuple[Ints, Ints]]:
    """Cross-validation folds by query, for `lgb.cv(folds=...)` or scikit-learn's `cv=`.

    Parameters
    ----------
    qid : array of shape (rows,)
    folds, random_state : int

    Returns
    -------
    list of (training rows, test rows)
        One pair for each fold, both in ascending order.

    Examples
    --------
    >>> import gbranknet as gb
    >>> [test.tolist() for _, test in gb.query_folds(["a", "a", "b", "a"], folds=2)]
    [[0, 1, 3], [2]]
    """
    queries = Queries.from_ids(qid)
    if folds > len(queries):
        raise DataError(f"{len(queries)} queries cannot fill {folds} folds")
    return _dealt(queries, np.ones(len(queries), bool), folds, random_state)


def hold_out(
    queries: Queries, eligible: NDArray[np.bool_], share: float, seed: int
) -> tuple[Ints, Ints]:
    """(kept rows, held-out rows), holding out `share` of the eligible queries."""
    candidates = np.flatnonzero(eligible)
    count = int(np.clip(round(share * len(candidates)), 1, len(candidates) - 1))
    chosen = np.zeros(len(queries), dtype=bool)
    chosen[np.random.default_rng(seed).choice(candidates, count, replace=False)] = True
    held = queries.expand(chosen)
    return np.flatnonzero(~held), np.flatnonzero(held)


def usable_folds(data: RankingData, folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """As `query_folds`, with whole searches, and those that have pairs dealt evenly."""
    require_count("`folds=`", folds, 2)
    queries, usable = searches(data, folds)
    if usable.sum() < folds:
        raise data.error(f"{usable.sum()} queries with pairs cannot fill {folds} folds")
    return _dealt(queries, usable, folds, seed)


def _dealt(
    queries: Queries, first: NDArray[np.bool_], folds: int, seed: int
) -> list[tuple[Ints, Ints]]:
    require_count("`folds=`", folds, 2)
    require_count("`random_state=`", seed, 0)
    order = np.lexsort([np.random.default_rng(seed).permutation(len(queries)), ~first])
    fold = queries.expand(np.argsort(order) % folds)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds)]
