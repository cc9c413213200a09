"""A log shows one search many times, each under its own query id. This finds the repeats."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gbranknet.arrays import Ints, Matrix
from gbranknet.data.dataset import RankingData
from gbranknet.data.hashing import row_hashes
from gbranknet.data.queries import Queries

# One shared row may be chance, such as a row of zeros.
FEWEST_SHARED, LEAST_SHARE = 2, 0.2
FEWEST_SEARCHES = 10


def searches(data: RankingData, fewest: int = 0) -> tuple[Queries, NDArray[np.bool_]]:
    """The rows by search, and whether each search has pairs. A split keeps a search whole.

    Otherwise the held-out queries would reward a model for remembering their rows. A very large
    group is left as single queries, which leaves at least `fewest` searches where that can be:
    either its features are too coarse to tell rows apart, or it is too common not to train on.
    """
    queries, usable = data.queries, data.usable_queries()
    group = _linked_by_rows(data.X, queries)
    too_large = np.bincount(group, usable) * max(fewest, FEWEST_SEARCHES) > usable.sum()
    group = pd.factorize(np.where(too_large[group], -1 - np.arange(len(group)), group))[0]
    if group.max() + 1 == len(queries):
        return queries, usable
    return Queries.from_ids(queries.expand(group)), np.bincount(group, usable) > 0


def _linked_by_rows(X: Matrix, queries: Queries) -> Ints:
    """A query joins each earlier one that was the first to hold enough of its rows."""
    row, distinct = pd.factorize(row_hashes(X)[queries.rows])
    if len(distinct) == len(row):
        return np.arange(len(queries))
    holds = sparse.csr_array((np.ones(len(row), bool), row, queries.bounds)).tocsc()
    holds.sum_duplicates()
    first_holder = holds.indices[holds.indptr[:-1]]
    first = sparse.csr_array(
        (np.ones(len(distinct)), first_holder, np.arange(len(distinct) + 1)), holds.shape[::-1]
    )
    shared = (holds @ first).tocoo()
    shared.data = shared.data >= np.maximum(LEAST_SHARE * queries.sizes, FEWEST_SHARED)[shared.row]
    shared.eliminate_zeros()
    group: Ints = connected_components(shared, directed=False)[1]
    return group
