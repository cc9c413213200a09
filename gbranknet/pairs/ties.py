"""Kernels that find the equal values in sorted queries."""

import numpy as np

from gbranknet.arrays import Floats, Ints
from gbranknet.jit import inline, kernel, unsigned


@inline
def tie_group(values: Floats, scores: Floats, rows: Ints, at: int, stop: int) -> tuple[int, float]:
    """The length of the group of equal scores that starts at `at`, and the sum of its values."""
    first = unsigned(rows[unsigned(at)])
    end, total = at + 1, float(values[first])
    while end < stop and scores[unsigned(rows[unsigned(end)])] == scores[first]:
        total += values[rows[end]]
        end += 1
    return end - at, total


@kernel
def rank_spans(values: Floats, rows: Ints, bounds: Ints) -> tuple[Ints, Ints]:
    """For each row, how many rows of its query are above it and how many below.

    `rows` are in falling order of `values`.
    """
    above, below = np.empty_like(rows), np.empty_like(rows)
    for q in range(len(bounds) - 1):
        at = bounds[q]
        while at < bounds[q + 1]:
            tied, _ = tie_group(values, values, rows, at, bounds[q + 1])
            for i in range(at, at + tied):
                above[rows[i]] = at - bounds[q]
                below[rows[i]] = bounds[q + 1] - at - tied
            at += tied
    return above, below
