"""A log shows one search many times, each under its own query id. This finds the repeats."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gbranknet.arrays import Ids, Ints
from gbranknet.data.dataset import RankingData
from gbranknet.data.hashing import Hashes, mixed
from gbranknet.data.queries import Queries

# One shared row may be chance, such as a row of zeros.
FEWEST_SHARED, LEAST_SHARE_OF_ROWS, LEAST_SHARE_OF_DOCUMENTS = 2, 0.2, 0.5
FEWEST_SEARCHES = 10
_SORTS, _KEYS = 8, 3


def searches(data: RankingData, fewest: int = 0) -> Ints:
    """Each query's search, numbered from 0. A split keeps a search whole.

    Otherwise the held-out queries would reward a model for remembering their rows. The user's
    `split_by` decides, or else equal text, rows or documents. A very large group that those form is
    left apart, which leaves at least `fewest` searches where that can be: either its rows cannot be
    told from others, or it is too common not to train on.
    """
    queries, usable = data.queries, data.usable_queries()
    if data.split_by is not None:
        return _linked_by_value(data.split_by, queries)

    def without_large(group: Ints) -> Ints:
        too_large = np.bincount(group, usable) * max(fewest, FEWEST_SEARCHES) > usable.sum()
        return np.where(too_large[group], len(group) + np.arange(len(group)), group)

    found = []
    if data.hashes is not None or data.schema.width:
        found.append(_linked_by_rows(data.row_hashes(), queries))
    if data.doc_id is not None:
        found.append(_linked_by_documents(data.doc_id, queries))
    if data.query_text is not None:
        found.append(_linked_by_value(queries.expand(texts_of(data)), queries))
    group = np.arange(len(queries))
    for more in map(without_large, found):  # one kind of link that joins all must not hide another
        keys = np.r_[group, more + 2 * len(group)]
        joined = _components(np.tile(np.arange(len(group)), 2), keys, len(group))
        is_small = without_large(joined) < len(group)
        group = pd.factorize(np.where(is_small, joined, len(group) + group))[0]
    return group


def texts_of(data: RankingData) -> Ids:
    """Each query's text, in lower case and with single spaces."""
    assert data.query_text is not None
    codes, texts = pd.factorize(data.query_text[data.queries.leading_rows()])
    return np.array([" ".join(text.lower().split()) for text in texts], object)[codes]  # type: ignore[no-any-return]


def _linked_by_value(values: Ids, queries: Queries) -> Ints:
    """Queries that have a value in common. An empty one links nothing."""
    codes = pd.factorize(values)[0]
    known = np.flatnonzero((codes >= 0) & (values != ""))
    return _components(queries.numbers()[known], codes[known], len(queries))


def _components(query: Ints, key: Ints, n_queries: int) -> Ints:
    """Numbers from 0, equal for the queries that a chain of shared keys joins."""
    size = n_queries + key.max(initial=0) + 1
    links = sparse.coo_array((np.ones(len(query), bool), (query, n_queries + key)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][:n_queries])[0]  # type: ignore[no-any-return]


def _linked_by_documents(doc_id: Ids, queries: Queries) -> Ints:
    """Queries that have most of their documents in common, where a popular one counts for little.

    Sorting the queries by their lowest hashes of ids (MinHash) makes similar ones neighbours.
    """
    codes, names = pd.factorize(doc_id[queries.rows], use_na_sentinel=False)
    if len(names) == len(codes):
        return np.arange(len(queries))
    holds = sparse.csr_array((np.ones(len(codes)), codes, queries.bounds), copy=True)
    holds.sum_duplicates()
    holds.data[:] = 1
    rarity = np.log(len(queries) / np.bincount(holds.indices)) * (names != "")
    totals, links = holds @ rarity, []
    lowest = [
        np.minimum.reduceat(
            mixed(np.arange(len(names), dtype=np.uint64) + (k << 32))[codes], queries.bounds[:-1]
        )
        for k in range(1, _SORTS + _KEYS)
    ]
    for k in range(_SORTS):
        order = np.lexsort(lowest[k : k + _KEYS])
        a, b = order[:-1], order[1:]
        shared = holds[a].multiply(holds[b])
        alike = shared @ rarity > LEAST_SHARE_OF_DOCUMENTS * np.maximum(totals[a], totals[b])
        links.append(np.c_[a, b][alike & (shared.sum(axis=1) >= FEWEST_SHARED)])
    pairs = np.concatenate(links)
    return _components(pairs.ravel(), np.arange(pairs.size) // 2, len(queries))


def _linked_by_rows(hashes: Hashes, queries: Queries) -> Ints:
    """A query joins each earlier one that was the first to hold enough of its rows."""
    row, distinct = pd.factorize(hashes[queries.rows])
    if len(distinct) == len(row):
        return np.arange(len(queries))
    holds = sparse.csr_array((np.ones(len(row), bool), row, queries.bounds)).tocsc()
    holds.sum_duplicates()
    first_holder = holds.indices[holds.indptr[:-1]]
    first = sparse.csr_array(
        (np.ones(len(distinct)), first_holder, np.arange(len(distinct) + 1)), holds.shape[::-1]
    )
    shared = (holds @ first).tocoo()
    shared.data = (
        shared.data >= np.maximum(LEAST_SHARE_OF_ROWS * queries.sizes, FEWEST_SHARED)[shared.row]
    )
    shared.eliminate_zeros()
    group: Ints = connected_components(shared, directed=False)[1]
    return group
