"""Sums over all pairs of a large query, in linear time.

What a row gets from its partners is a smooth function summed over their scores. So the scores are
spread on a grid, convolved with the function, and read back, by four-point Lagrange interpolation
both ways. The query is swept in label order, block by block; the grid always holds the rows with
better labels. The few pairs inside a block are left to the exact kernels.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gbranknet.arrays import Floats, Ints
from gbranknet.jit import inline, kernel, unsigned
from gbranknet.pairs.order import LabelOrder

STEP = 0.125  # in units of σ s, for a relative error near 1e-6
WIDEST = 1024.0  # the range of σ s past which the grid is too long to pay


def suits_grid(order: LabelOrder, scores: Floats, sigma: float) -> bool:
    if not len(order.large) or sigma * float(np.ptp(scores)) <= WIDEST:
        return True
    spans = (order.best.rows[order.best.span(q)] for q in order.large)
    return all(sigma * float(np.ptp(scores[rows])) <= WIDEST for rows in spans)


def add_from_other_blocks(
    functions: Sequence[Callable[[Floats], Floats]],
    margins: Floats,
    bounds: Ints,
    out: Floats,
    *,
    from_better: bool,
    levels: Floats | None = None,
    row_weights: Floats | None = None,
) -> None:
    """Add Σ w_ij f(margin_i - margin_j), over the better or the worse blocks' j, to out[f, i].

    Arrays are in label order. w_ij is |level_i - level_j| × weight_i × weight_j, less what is None.
    """
    origin = float(margins.min()) - STEP
    length = int((margins.max() - origin) / STEP) + 4
    gaps = np.arange(1.0 - length, length, dtype=np.float64) * STEP
    sign = 1 if from_better or levels is None else -1
    tables = sign * np.array([function(gaps) for function in functions])
    blocks = np.column_stack([bounds[:-1], bounds[1:]])[:: 1 if from_better else -1].copy()
    _sweep(margins, origin, levels, row_weights, blocks, tables, out)


@inline
def _lagrange(margin: float) -> tuple[int, tuple[float, float, float, float]]:
    """The first of the four grid points around `margin`, and their weights."""
    cell = max(margin / STEP, 1.0)
    x = cell - int(cell)
    outer, inner = x * (x - 1) * (1 / 6), (x + 1) * (x - 2) * 0.5
    return unsigned(int(cell) - 1), (outer * (2 - x), inner * (x - 1), -inner * x, outer * (x + 1))


@kernel
def _sweep(
    margins: Floats,
    origin: float,
    levels: Floats | None,
    row_weights: Floats | None,
    blocks: Ints,
    tables: Floats,
    out: Floats,
) -> None:
    length = (tables.shape[1] + 1) // 2
    # level_j - level_i splits a sum in two: over the weights, and over weights times levels.
    moments = 1 if levels is None else 2
    fields, spread = np.zeros((moments, len(tables), length)), np.zeros((moments, length))
    for block in range(len(blocks)):
        for i in range(unsigned(blocks[block, 0]), unsigned(blocks[block, 1])):
            point, shares = _lagrange(margins[i] - origin)
            row_weight = 1.0 if row_weights is None else row_weights[i]
            for k in range(unsigned(4)):
                spread[0, point + k] += shares[k] * row_weight
                if levels is not None:
                    spread[1, point + k] += shares[k] * row_weight * levels[i]
            for f in range(len(tables) if block else 0):
                value = 0.0
                for k in range(unsigned(4)):
                    field = fields[0, f, point + k]
                    if levels is not None:
                        field = fields[1, f, point + k] - levels[i] * field
                    value += shares[k] * field
                out[f, i] += row_weight * value
        for moment in range(moments if block + 1 < len(blocks) else 0):
            for source in range(length):
                amount, spread[moment, source] = spread[moment, source], 0.0
                for f in range(len(tables) if amount else 0):
                    sums, table = fields[moment, f], tables[f, length - 1 - source :]
                    for target in range(length):
                        sums[target] += amount * table[target]
