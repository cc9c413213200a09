"""The kernel of pair accuracy, which compares every document of a query with every other."""

import numpy as np

from gbranknet.arrays import Floats, Ints
from gbranknet.jit import kernel
from gbranknet.pairs.ties import tie_group


@kernel
def agreement(better: Ints, scores: Floats, rows: Ints, bounds: Ints) -> Floats:
    """For each query, the pairs that the scores order rightly minus those they order wrongly.

    `better` counts each row's better-labelled rows. Going down the ranked `rows`, a Fenwick tree
    counts the labels seen so far, which makes it n log n.
    """
    balance = np.zeros(len(bounds) - 1)
    trees = np.zeros(len(rows) + 1, np.int64)
    for q in range(len(balance)):
        start, stop = bounds[q], bounds[q + 1]
        at = start
        while at < stop:
            tied, _ = tie_group(scores, scores, rows, at, stop)
            for i in range(at, at + tied):
                seen_better = seen_as_good = 0
                node = better[rows[i]]
                while node > 0:
                    seen_better += trees[start + node]
                    node &= node - 1
                node = better[rows[i]] + 1
                while node > 0:
                    seen_as_good += trees[start + node]
                    node &= node - 1
                balance[q] += seen_better - (at - start - seen_as_good)
            for i in range(at, at + tied):
                node = better[rows[i]] + 1
                while node <= stop - start:
                    trees[start + node] += 1
                    node += node & -node
            at += tied
    return balance
