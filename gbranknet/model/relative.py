"""Features relative to the query: how far a document stands out among its rivals."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from gbranknet.arrays import Floats, Ints, Matrix
from gbranknet.data.dataset import RankingData
from gbranknet.data.memory import require_room
from gbranknet.data.queries import Queries
from gbranknet.data.schema import Schema
from gbranknet.jit import kernel
from gbranknet.jit.threads import Partition

KINDS = ("z-score", "percentile")
MOST_COLUMNS = 1000


def relative_columns(X: Matrix, schema: Schema) -> list[int]:
    """The numeric columns; of very wide data, the fullest. A z-score is never sparse."""
    if sparse.issparse(X):
        filled = np.bincount(X.indices, minlength=X.shape[1])
        filled[filled < X.shape[0] / 10] = 0
    else:
        filled = np.count_nonzero(X, axis=0)
    filled[schema.categorical_columns] = 0
    fullest = np.argsort(-filled, kind="stable")[:MOST_COLUMNS]
    return sorted(fullest[filled[fullest] > 0].tolist())


def with_relative_features(data: RankingData, columns: list[int]) -> RankingData:
    """`with_relative`, with a name for each new column."""
    if not columns:
        return data
    names = data.feature_names
    names += [f"{names[column]} ({kind})" for kind in KINDS for column in columns]
    schema = replace(data.schema, width=len(names), names=tuple(names))
    return replace(data, X=with_relative(data.X, data.queries, columns), schema=schema)


def source_columns(width: int, columns: list[int]) -> Ints:
    """For each column of what `with_relative` returns, the one that it comes from."""
    return np.concatenate([np.arange(width), np.array(columns * len(KINDS), np.int64)])


def with_relative(X: Matrix, queries: Queries, columns: list[int]) -> Matrix:
    """`X`, followed by the z-scores and then the percentiles of `columns` within each query."""
    if not columns:
        return X
    require_room(X.shape[0], 6 * len(columns), np.float64)
    chosen = X[:, columns].toarray() if sparse.issparse(X) else X[:, columns]
    chosen = np.ascontiguousarray(chosen, np.float64)
    added = np.empty((len(chosen), len(KINDS) * len(columns)))
    Partition(40.0 * len(columns) * queries.sizes).run(
        lambda first, last: _relate(chosen, queries.rows, queries.bounds[first : last + 1], added)
    )
    return sparse.hstack([X, added], "csr") if sparse.issparse(X) else np.hstack([X, added])


@kernel
def _relate(X: Floats, rows: Ints, bounds: Ints, out: Floats) -> None:
    """Missing and infinite values stay as they are, and count for nothing."""
    width = X.shape[1]
    for q in range(len(bounds) - 1):
        members = rows[bounds[q] : bounds[q + 1]]
        known = np.empty(len(members))
        for column in range(width):
            count = 0
            for row in members:
                known[count] = X[row, column]
                count += math.isfinite(X[row, column])
            values = known[:count]
            values.sort()  # which also keeps the order of the rows out of the sums
            mean = squares = 0.0
            for k in range(count):  # Welford's update, which is exact on a constant column
                step = values[k] - mean
                mean += step / (k + 1)
                squares += step * (values[k] - mean)
            spread = math.sqrt(squares / count) if squares > 0 else 1.0
            for row in members:
                value = out[row, column] = out[row, width + column] = X[row, column]
                if math.isfinite(value):
                    ends = np.searchsorted(values, value) + np.searchsorted(values, value, "right")
                    out[row, column] = (value - mean) / spread
                    out[row, width + column] = ends / (2 * count)
