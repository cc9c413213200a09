"""Bin edges in the tails of each feature.

LightGBM's bins hold equal numbers of rows. So a few rows with extreme values share a bin with many
ordinary ones, and no tree can lift them, though they may be the best of all.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from gbranknet.arrays import Floats, Matrix

# There is an edge among the outermost 4 rows, another among the next 12, and so on.
GROWTH = 4


def tail_edges(X: Matrix, max_bin: int, sampled_rows: int) -> dict[int, list[float]]:
    """For each column with too many values for its bins, edges that divide the outer two."""
    edges = {}
    for column, values in _sorted_values(X, sampled_rows, GROWTH * max_bin):
        if np.count_nonzero(np.diff(values)) >= max_bin:
            depth = len(values) // max_bin
            edges[column] = sorted({*_edges(values[:depth]), *_edges(values[: -depth - 1 : -1])})
    return edges


def _edges(tail: Floats) -> Iterator[float]:
    """At the widest gap of each stretch, since that is where a rare kind of row would begin."""
    gaps, start, stop = np.abs(np.diff(tail)), 0, GROWTH
    while start < len(gaps):
        if gaps[widest := start + np.argmax(gaps[start:stop])] > 0:
            yield float(tail[widest] / 2 + tail[widest + 1] / 2)
        start, stop = stop, GROWTH * stop


def _sorted_values(X: Matrix, rows: int, fewest: int) -> Iterator[tuple[int, Floats]]:
    """A sample of each column that has enough values other than 0, which has a bin of its own.

    The sample's ends are the whole column's, so that it misses no extreme.
    """
    sample = X[:: -(-X.shape[0] // rows)]
    if sparse.issparse(X):
        sample, ends = sample.tocsc(), np.zeros((2, X.shape[1]))
        np.fmin.at(ends[0], X.indices, X.data)
        np.fmax.at(ends[1], X.indices, X.data)
        counts = np.diff(sample.indptr)
    else:
        sample, ends = np.asfortranarray(sample), np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
        counts = np.full(X.shape[1], len(sample))
    for column in np.flatnonzero(counts >= fewest):
        values = sample[:, [column]].data if sparse.issparse(X) else sample[:, column]
        if sample.shape[0] < X.shape[0]:
            values = np.r_[values, ends[:, column].astype(values.dtype)]
        values = np.sort(values[np.isfinite(values) & (values != 0)]).astype(np.float64)
        if len(values) >= fewest:
            yield int(column), values
