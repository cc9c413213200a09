"""Scoring trees without branches.

A block of rows is transposed, so that each feature is one short vector. Every node is then put to
every row, in the order of the tree: the rows that stand at the node move to a child, and the rest
stay. That is more comparisons than walking the tree, but they vectorise and none is mispredicted.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gbranknet.arrays import Floats, Ints, Matrix
from gbranknet.jit import inline, kernel, unsigned
from gbranknet.jit.threads import Partition
from gbranknet.model.nodes import CATEGORY, NAN_GOES_LEFT, Nodes

BLOCK = 128
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small in a dense row as 0
_CELLS_AT_ONCE = 2**20


class FastScorer:
    def __init__(self, nodes: Nodes) -> None:
        self._columns, slots = np.unique(nodes.feature, return_inverse=True)
        self._nodes: tuple[Any, ...] = tuple(nodes._replace(feature=slots))
        self._cost_of_a_block = BLOCK * (len(slots) / 20 + len(self._columns))
        # A walk visits about log2(leaves) nodes of a tree, each at some 200 times the cost a row.
        leaves = len(nodes.leaf_value) / (len(nodes.starts) - 1)
        self._walk_below = int(min(2 * leaves / np.log2(leaves + 1), BLOCK + 1))

    def score(self, X: Matrix, threads: int | None) -> Floats:
        if not sparse.issparse(X):
            return self._score_dense(X, self._columns, _ZERO, threads)
        X, used = X[:, self._columns], np.arange(len(self._columns))
        step = max(_CELLS_AT_ONCE // (len(used) + 1), BLOCK)
        parts = (X[start : start + step].toarray() for start in range(0, X.shape[0], step))
        return np.concatenate([self._score_dense(part, used, 0.0, threads) for part in parts])

    def _score_dense(self, X: Matrix, columns: Ints, zero: float, threads: int | None) -> Floats:
        scores, blocks = np.zeros(len(X)), -(-len(X) // BLOCK)

        def work(first: int, last: int) -> None:
            start, stop = first * BLOCK, min(last * BLOCK, len(X))
            _score(X, start, stop, columns, zero, self._walk_below, scores, *self._nodes)

        if blocks <= 1:
            work(0, blocks)
        else:
            Partition(np.full(blocks, self._cost_of_a_block), threads).run(work)
        return scores


@inline
def _in_set(value: float, bits: Ints, first: int, last: int) -> bool:
    if not -1 < value < 32.0 * (last - first):
        return False
    return bits[first + (int(value) >> 5)] >> (int(value) & 31) & 1 == 1  # type: ignore[no-any-return]


@kernel
def _score(
    X: Matrix,
    start: int,
    stop: int,
    columns: Ints,
    zero: float,
    walk_below: int,
    scores: Floats,
    starts: Ints,
    slot: Ints,
    threshold: Floats,
    kind: Ints,
    left: Ints,
    right: Ints,
    leaf_value: Floats,
    bit_spans: Ints,
    bits: Ints,
) -> None:
    block, at = np.empty((len(columns), BLOCK)), np.empty(BLOCK, np.int32)
    for first in range(start, stop, BLOCK):
        rows = min(BLOCK, stop - first)
        for row in range(rows):
            for k in range(len(columns)):
                value = np.float64(X[unsigned(first + row), unsigned(columns[k])])
                block[k, row] = 0.0 if abs(value) <= zero else value
        for tree in range(len(starts) - 1):
            root = starts[tree] if starts[tree] < starts[tree + 1] else ~(starts[tree] + tree)
            if rows < walk_below:
                for row in range(rows):
                    node = root
                    while node >= 0:
                        value = block[unsigned(slot[node]), row]
                        if kind[node] == CATEGORY:
                            goes_left = _in_set(value, bits, bit_spans[node, 0], bit_spans[node, 1])
                        else:
                            goes_left = value <= threshold[node] or (
                                value != value and kind[node] == NAN_GOES_LEFT
                            )
                        node = left[node] if goes_left else right[node]
                    scores[first + row] += leaf_value[~node]
                continue
            for row in range(BLOCK):
                at[row] = root
            for node in range(unsigned(starts[tree]), unsigned(starts[tree + 1])):
                k, limit = unsigned(slot[node]), threshold[node]
                here, yes, no = np.int32(node), np.int32(left[node]), np.int32(right[node])
                if kind[node] == CATEGORY:
                    for row in range(rows):
                        if at[row] == here:
                            member = _in_set(
                                block[k, row], bits, bit_spans[node, 0], bit_spans[node, 1]
                            )
                            at[row] = yes if member else no
                elif kind[node] == NAN_GOES_LEFT:
                    for row in range(BLOCK):
                        child = no if block[k, row] > limit else yes
                        at[row] = child if at[row] == here else at[row]
                else:
                    for row in range(BLOCK):
                        child = yes if block[k, row] <= limit else no
                        at[row] = child if at[row] == here else at[row]
            for row in range(rows):
                scores[unsigned(first + row)] += leaf_value[unsigned(~at[row])]
