"""RankNet's cost."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gbranknet.arrays import Floats, Ints
from gbranknet.jit import kernel
from gbranknet.pairs.convolution import add_from_other_blocks, suits_grid
from gbranknet.pairs.order import LabelOrder


def gap_cost(gap: Floats, target: ArrayLike = 1.0) -> Floats:
    """The cross-entropy of a pair with σ (s_i - s_j) = `gap`, which i should win with `target`."""
    target = np.asarray(target)
    costs: Floats = target * np.logaddexp(0, -gap) + (1 - target) * np.logaddexp(0, gap)
    return costs


def query_costs(order: LabelOrder, scores: Floats, sigma: float) -> Floats:
    """Each query's total cost, over its pairs of different labels."""
    gridded = suits_grid(order, scores, sigma)
    blocks = order.blocks if gridded else order.whole
    by_block = _cost_sum(sigma * scores[order.best.rows], blocks.partners, blocks.bounds)
    costs = np.add.reduceat(by_block, np.searchsorted(blocks.bounds, order.best.bounds[:-1]))
    for q, rows, bounds in order.large_queries() if gridded else ():
        by_row, losing = np.zeros((1, len(rows))), [lambda gap: gap_cost(-gap)]
        add_from_other_blocks(losing, sigma * scores[rows], bounds, by_row, from_better=True)
        costs[q] += by_row.sum()
    return costs


@kernel
def _cost_sum(margins: Floats, worse: Ints, bounds: Ints) -> Floats:
    """For each block, Σ log(1 + exp(-(m_i - m_j))) over the pairs with i labelled above j.

    Both arrays are in falling order of label, so the last `worse[i]` rows are i's partners.
    """
    sums = np.zeros(len(bounds) - 1)
    odds = np.empty(len(margins))
    for q in range(len(sums)):
        start, stop = bounds[q], bounds[q + 1]
        narrow = True
        for i in range(start, stop):
            narrow &= abs(margins[i] - margins[start]) < 10
            odds[i] = math.exp(margins[i] - margins[start])
        for i in range(start, stop):
            if narrow:  # one logarithm serves as many factors as a float can hold
                product, inverse = 1.0, 1 / odds[i]
                for j in range(stop - worse[i], stop):
                    product *= 1 + odds[j] * inverse
                    if product > 1e290:
                        sums[q] += math.log(product)
                        product = 1.0
                sums[q] += math.log(product)
            else:
                for j in range(stop - worse[i], stop):
                    gap = margins[j] - margins[i]
                    sums[q] += max(gap, 0.0) + math.log1p(math.exp(-abs(gap)))
    return sums
