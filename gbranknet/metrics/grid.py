"""Sums over all pairs of a large query, in linear time.

What a row gets from its partners is a smooth function summed over their scores. So the scores are
spread on a grid, convolved with the function, and read back, by four-point Lagrange interpolation
both ways. The query is swept in label order, block by block; the grid always holds the rows with
better labels. The few pairs inside a block are left to the exact kernels.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gbranknet.arrays import Floats, Ints
from gbranknet.data.queries import Queries
from gbranknet.jit import inline, kernel, unsigned
from gbranknet.metrics.pairs import rank_spans

LARGE_QUERY = 2000  # about where the grid overtakes the exact kernel: see benchmarks/large.py
STEP = 0.125  # in units of σ s, for a relative error near 1e-6
WIDEST = 1024.0  # the range of σ s past which the grid is too long to pay
_BLOCK = 256


@dataclass(frozen=True)
class Blocks:
    """Runs of rows in label order, and how many of each row's worse partners are in its run."""

    bounds: Ints
    partners: Ints

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def pairs(self) -> Ints:
        return np.add.reduceat(self.partners, self.bounds[:-1])

    @cached_property
    def first_partners(self) -> Ints:
        """Each row's, counted from the start of its run."""
        return np.repeat(self.sizes, self.sizes) - self.partners

    def only(self, kept: NDArray[np.bool_]) -> "Blocks":
        """The runs whose rows are `kept`."""
        sizes = self.sizes[kept[self.bounds[:-1]]]
        return Blocks(Queries.from_sizes(sizes).bounds, self.partners[kept])


class LabelOrder:
    """Each query's rows from the best label to the worst (`best`), and the pairs among them."""

    def __init__(self, labels: Floats, queries: Queries) -> None:
        self.best = queries.sorted_by(labels)
        self.worse = rank_spans(labels, self.best.rows, self.best.bounds)[1]
        self.large = np.flatnonzero(queries.sizes > LARGE_QUERY)

    @cached_property
    def better(self) -> Ints:
        """How many rows of its query are above each row. Most training never needs it."""
        return rank_spans(self.worse.astype(np.float64), self.best.rows, self.best.bounds)[0]

    @cached_property
    def whole(self) -> Blocks:
        """A block for each query."""
        return Blocks(self.best.bounds, self.worse[self.best.rows])

    @cached_property
    def blocks(self) -> Blocks:
        """As `whole`, with large queries cut between labels: one label, or a few hundred rows."""
        best, cuts = self.best, [self.best.bounds]
        if not len(self.large):
            return self.whole
        for q in self.large:
            starts = np.unique(self.better[best.rows[best.span(q)]])
            long_run = np.diff(starts, append=best.sizes[q]) >= _BLOCK
            cuts.append(
                best.bounds[q] + starts[long_run | (np.diff(starts // _BLOCK, prepend=0) > 0)]
            )
        bounds = np.unique(np.concatenate(cuts))
        beyond = np.repeat(best.bounds[1:], best.sizes) - np.repeat(bounds[1:], np.diff(bounds))
        return Blocks(bounds, self.whole.partners - beyond)

    def numbered_pairs(self, numbers: Ints) -> tuple[Ints, Ints]:
        """The better and the worse row of some pairs, all pairs being counted winner by winner."""
        ends = np.cumsum(self.whole.partners)
        winner = np.searchsorted(ends, numbers, "right")
        query_end = self.best.bounds[np.searchsorted(self.best.bounds, winner, "right")]
        return self.best.rows[winner], self.best.rows[query_end - (ends[winner] - numbers)]

    def suits_grid(self, scores: Floats, sigma: float) -> bool:
        if not len(self.large) or sigma * float(np.ptp(scores)) <= WIDEST:
            return True
        spans = (self.best.rows[self.best.span(q)] for q in self.large)
        return all(sigma * float(np.ptp(scores[rows])) <= WIDEST for rows in spans)

    def large_queries(self) -> Iterator[tuple[int, Ints, Ints]]:
        """Each large query's number, its rows in label order, and the bounds of its blocks."""
        for q in self.large:
            span = self.best.span(q)
            first, last = np.searchsorted(self.blocks.bounds, [span.start, span.stop])
            yield int(q), self.best.rows[span], self.blocks.bounds[first : last + 1] - span.start


def add_from_other_blocks(
    functions: Sequence[Callable[[Floats], Floats]],
    margins: Floats,
    bounds: Ints,
    out: Floats,
    *,
    from_better: bool,
    levels: Floats | None = None,
    masses: Floats | None = None,
) -> None:
    """Add Σ w_ij f(margin_i - margin_j), over the better or the worse blocks' j, to out[f, i].

    Arrays are in label order. w_ij is |level_i - level_j| × mass_i × mass_j, less what is None.
    """
    origin = float(margins.min()) - STEP
    length = int((margins.max() - origin) / STEP) + 4
    gaps = np.arange(1.0 - length, length, dtype=np.float64) * STEP
    sign = 1 if from_better or levels is None else -1
    tables = sign * np.array([function(gaps) for function in functions])
    blocks = np.column_stack([bounds[:-1], bounds[1:]])[:: 1 if from_better else -1].copy()
    _sweep(margins, origin, levels, masses, blocks, tables, out)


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
    masses: Floats | None,
    blocks: Ints,
    tables: Floats,
    out: Floats,
) -> None:
    length = (tables.shape[1] + 1) // 2
    # level_j - level_i splits a sum in two: one over masses, and one over masses times levels.
    moments = 1 if levels is None else 2
    fields, spread = np.zeros((moments, len(tables), length)), np.zeros((moments, length))
    for block in range(len(blocks)):
        for i in range(unsigned(blocks[block, 0]), unsigned(blocks[block, 1])):
            point, shares = _lagrange(margins[i] - origin)
            mass = 1.0 if masses is None else masses[i]
            for k in range(unsigned(4)):
                spread[0, point + k] += shares[k] * mass
                if levels is not None:
                    spread[1, point + k] += shares[k] * mass * levels[i]
            for f in range(len(tables) if block else 0):
                value = 0.0
                for k in range(unsigned(4)):
                    field = fields[0, f, point + k]
                    if levels is not None:
                        field = fields[1, f, point + k] - levels[i] * field
                    value += shares[k] * field
                out[f, i] += mass * value
        for moment in range(moments if block + 1 < len(blocks) else 0):
            for source in range(length):
                amount, spread[moment, source] = spread[moment, source], 0.0
                for f in range(len(tables) if amount else 0):
                    sums, table = fields[moment, f], tables[f, length - 1 - source :]
                    for target in range(length):
                        sums[target] += amount * table[target]
