"""Seeded synthetic ranking data, for the sample, the tests and the benchmarks."""

import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.data.queries import Queries
from gbranknet.data.schema import Schema


def make_ranking(
    n_queries: int = 100,
    query_size: int | tuple[int, int] = (10, 30),
    n_features: int = 10,
    n_grades: int | None = 5,
    *,
    noise: float = 0.5,
    random_state: int = 0,
) -> RankingData:
    """Make documents whose relevance is a noisy, nonlinear function of their features.

    Each query shifts its documents' features and their relevance by offsets of its own. The
    function depends on `n_features` alone, so another seed gives new queries of the same task.

    Parameters
    ----------
    n_queries : int
    query_size : int or (smallest, largest)
    n_features : int
    n_grades : int or None
        Labels run from 0 to `n_grades - 1`, higher ones being rarer. None gives real numbers.
    noise : float
        The standard deviation of the noise, relative to the signal's.
    random_state : int

    Returns
    -------
    RankingData

    Examples
    --------
    >>> import gbranknet as gb
    >>> gb.make_ranking(n_queries=3, query_size=4, n_features=2)
    <RankingData: 12 rows, 3 queries, 2 features>
    """
    rng = np.random.default_rng(random_state)
    smallest, largest = np.broadcast_to(query_size, 2)
    queries = Queries.from_sizes(rng.integers(smallest, largest + 1, n_queries))
    rows = len(queries.rows)
    X = rng.standard_normal((rows, n_features))

    task = np.random.default_rng(n_features)
    relevance = np.zeros(rows)
    for term in range(max(2, n_features // 2)):
        a, b = X[:, term % n_features], X[:, task.integers(n_features)]
        shape = (np.tanh(a), a * (b > 0), np.abs(a), np.sin(2 * a), a * b / 2)[term % 5]
        relevance += shape * task.choice([-1, 1]) / np.sqrt(1 + term)
    relevance /= relevance.std() or 1
    relevance += noise * rng.standard_normal(rows) + queries.expand(rng.normal(0, 0.4, n_queries))

    for index, feature in enumerate(X.T):
        feature += queries.expand(rng.normal(0, 0.3, n_queries))
        if index % 3 == 2:  # counts with a long tail, as term frequencies are
            np.floor(np.exp(feature), out=feature)
    X.round(6, out=X)

    if n_grades is not None:
        shares = np.cumsum(0.55 ** np.arange(n_grades))
        cuts = np.quantile(relevance, shares[:-1] / shares[-1])
        relevance = np.searchsorted(cuts, relevance).astype(np.float64)
    return RankingData(
        X, relevance, queries.expand(queries.ids + 1), Schema(n_features, index_base=1)
    )
