"""λ and the Hessian of many short queries, sixteen at a time.

One short query would leave most of a vector empty. So queries of about one size form a bundle, with
a query in each lane: the bundle's first vector holds each query's best row, the next its second.
"""

import numpy as np

from gbranknet.arrays import Floats, Ints, Singles
from gbranknet.data.queries import Queries
from gbranknet.jit import kernel, unsigned
from gbranknet.jit.simd import LANES, aligned_rows, load, spread, store
from gbranknet.jit.threads import Partition
from gbranknet.loss.all_pairs import MAX_GAP, NO_PARTNER, level_weight, pair_terms
from gbranknet.pairs.order import LabelOrder

SHORT_QUERY = 128  # about where a vector of one query's rows gets to be as fast
FEWEST_TO_BUNDLE = 4 * LANES


def worth_bundling(queries: Queries) -> Ints:
    """The numbers of the short queries, if there are enough of them."""
    short = np.flatnonzero(queries.sizes <= SHORT_QUERY)
    return short if len(short) >= FEWEST_TO_BUNDLE else short[:0]


class ShortQueries:
    """The `chosen` of the queries of `order`. Other arrays are in row order."""

    def __init__(
        self,
        order: LabelOrder,
        chosen: Ints,
        levels: Floats,
        row_weights: Floats | None,
        threads: int | None,
    ) -> None:
        best = order.best
        # Rows with their query's lowest label, often most of them, are the better of no pair.
        leaders = best.reduce(np.add, order.worse > 0)
        chosen = chosen[np.lexsort([-leaders[chosen], -best.sizes[chosen]])]
        spare = 0, -len(chosen) % LANES
        self._leaders = np.pad(leaders[chosen], spare).reshape(-1, LANES).max(axis=1) * LANES
        starts = np.pad(best.bounds[chosen], spare, "edge").reshape(-1, LANES)
        sizes = np.pad(best.sizes[chosen], spare).reshape(-1, LANES)
        bundles = Queries.from_sizes(sizes[:, 0])
        bundle, place = bundles.numbers(), bundles.places()[:, None]
        filled = place < sizes[bundle]
        # An empty place repeats its query's first row, at a level that pairs it with nothing.
        self._rows = best.rows[starts[bundle] + place * filled].ravel()
        self._bounds = bundles.bounds * LANES
        self._partition = Partition(bundles.sizes * (bundles.sizes + LANES), threads)
        self._levels, own_row_weights = aligned_rows(2, len(self._rows))[:, : len(self._rows)]
        self._levels[:] = np.where(filled.ravel(), levels[self._rows], NO_PARTNER)
        self._row_weights = None if row_weights is None else own_row_weights
        if row_weights is not None:
            own_row_weights[:] = row_weights[self._rows]

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> bool:
        """Whether it did: a query's scores may lie too far apart for odds in float32."""
        odds = np.empty(len(self._rows), np.float32)
        if _centre(scores, self._rows, self._bounds, sigma, odds):
            return False
        np.exp(odds, out=odds)
        given = self._rows, odds, self._levels, self._row_weights, sigma, grad, hess
        self._partition.run(
            lambda a, b: _sum_pairs(self._bounds[a : b + 1], self._leaders[a:b], *given)
        )
        return True


@kernel
def _centre(scores: Floats, rows: Ints, bounds: Ints, sigma: float, out: Singles) -> int:
    """Fill `out` with σ s less the query's first, and count those too far from it."""
    too_far = 0
    for bundle in range(len(bounds) - 1):
        first = unsigned(bounds[bundle])
        for place in range(first, unsigned(bounds[bundle + 1]), unsigned(LANES)):
            for lane in range(unsigned(LANES)):
                gap = scores[unsigned(rows[place + lane])] - scores[unsigned(rows[first + lane])]
                out[place + lane] = sigma * gap
                too_far += abs(sigma * gap) > MAX_GAP / 2
    return too_far


@kernel
def _sum_pairs(
    bounds: Ints,
    leaders: Ints,
    rows: Ints,
    odds: Singles,
    levels: Singles,
    row_weights: Singles | None,
    sigma: float,
    grad: Singles,
    hess: Singles,
) -> None:
    pull = np.zeros(SHORT_QUERY * LANES, np.float32)
    curve = np.zeros(SHORT_QUERY * LANES, np.float32)
    for bundle in range(len(bounds) - 1):
        start, size = bounds[bundle], bounds[bundle + 1] - bounds[bundle]
        for i in range(0, size, LANES):
            level_i, odds_i = load(levels, start + i), load(odds, start + i)
            pulls, curves = load(pull, i), load(curve, i)
            for j in range(i + LANES, size if i < leaders[bundle] else 0, LANES):
                weight = level_weight(level_i, load(levels, start + j))
                if row_weights is not None:
                    weight = weight * load(row_weights, start + i) * load(row_weights, start + j)
                p, c = pair_terms(weight, odds_i, load(odds, start + j))
                store(pull, j, load(pull, j) + p)
                store(curve, j, load(curve, j) + c)
                pulls, curves = pulls - p, curves + c
            store(pull, i, pulls * spread(sigma))
            store(curve, i, curves * spread(sigma * sigma))
        for k in range(unsigned(size)):
            row = unsigned(rows[unsigned(start) + k])
            grad[row] += pull[k]
            hess[row] += curve[k]
            pull[k] = curve[k] = 0
