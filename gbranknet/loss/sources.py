"""Where pairs come from. Each source adds its pairs' λ and Hessian to the rows' totals."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gbranknet.arrays import Floats, Ints, Singles
from gbranknet.data.pairs import Pairs
from gbranknet.data.queries import Queries
from gbranknet.jit import kernel
from gbranknet.loss.all_pairs import AllPairs
from gbranknet.loss.probabilities import gap_curvature, gap_slope
from gbranknet.loss.short_queries import SHORT_QUERY, ShortQueries, worth_bundling
from gbranknet.loss.weights import PairWeights, unweighted
from gbranknet.metrics.conventions import Conventions
from gbranknet.pairs.convolution import add_from_other_blocks, suits_grid
from gbranknet.pairs.order import Blocks, LabelOrder

# In a large query, rank-weighted pairs must hold one of this many top rows. A multiple of LANES.
TOP_ROWS = 128
_ROWS_IN_CACHE = 1024


class Source(Protocol):
    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None: ...


class _FromLabels:
    def __init__(
        self,
        order: LabelOrder,
        weights: PairWeights,
        row_weights: Floats | None,
        threads: int | None,
    ) -> None:
        self.order, self.weights, self.row_weights, self._threads = (
            order,
            weights,
            row_weights,
            threads,
        )

    def _exact(self, blocks: Blocks, skipped: NDArray[np.bool_] | bool = False) -> AllPairs:
        """The pairs within blocks of the label order, less the blocks whose rows are `skipped`."""
        kept = np.repeat(blocks.pairs > 0, blocks.sizes) & np.logical_not(skipped)
        rows = self.order.best.rows[kept]
        return AllPairs(rows, blocks.only(kept), self.weights, self.row_weights, self._threads)


class LabelPairs(_FromLabels):
    """Every pair of different labels, with weights that do not depend on the scores."""

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None:
        if not suits_grid(self.order, scores, sigma):
            self._whole.add(scores, sigma, None, grad, hess)
            return
        bundled = self._short and self._short.add(scores, sigma, grad, hess)
        (self._not_short if bundled else self._within_blocks).add(scores, sigma, None, grad, hess)
        for rows, bounds, levels, row_weights in self._large:
            margins, sums = scores[rows], np.zeros((2, len(rows)))
            margins *= sigma
            for target in (0, 1):  # a row loses to its better partners, and beats its worse ones
                terms: list[Callable[[Floats], Floats]] = [
                    partial(gap_slope, target=target),
                    gap_curvature,
                ]
                add_from_other_blocks(
                    terms,
                    margins,
                    bounds,
                    sums,
                    from_better=not target,
                    levels=levels,
                    row_weights=row_weights,
                )
            _add_to_rows(sums, rows, sigma, grad, hess)

    def listed(self) -> Pairs:
        winner, loser = self.order.numbered_pairs(np.arange(self.order.worse.sum()))
        weight = (self.weights.levels[winner] - self.weights.levels[loser]).clip(0, 1)
        pairs = replace(Pairs.certain(winner, loser), weight=weight)
        return ListedPairs(pairs, self.row_weights).listed()

    @cached_property
    def _large(self) -> list[tuple[Ints, Ints, Floats | None, Floats | None]]:
        levels, row_weights = (
            None if self.weights.uniform else self.weights.levels,
            self.row_weights,
        )
        return [
            (
                rows,
                bounds,
                None if levels is None else levels[rows],
                None if row_weights is None else row_weights[rows],
            )
            for _, rows, bounds in self.order.large_queries()
        ]

    @cached_property
    def _short(self) -> ShortQueries | None:
        if not len(chosen := worth_bundling(self.order.best)):
            return None
        return ShortQueries(
            self.order, chosen, self.weights.levels, self.row_weights, self._threads
        )

    @cached_property
    def _not_short(self) -> AllPairs:
        sizes = self.order.best.sizes
        return self._exact(self.order.blocks, skipped=np.repeat(sizes <= SHORT_QUERY, sizes))

    @cached_property
    def _within_blocks(self) -> AllPairs:
        return self._exact(self.order.blocks)

    @cached_property
    def _whole(self) -> AllPairs:
        return self._exact(self.order.whole)


class RankedPairs(_FromLabels):
    """Pairs of different labels, weighted by their ranks. Large queries keep the top's pairs."""

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None:
        assert self.weights.discounts is not None
        ranked = self._tie_order.sorted_by(scores)
        discounts = self.weights.discounts(ranked)
        self._small.add(scores, sigma, discounts, grad, hess)
        if not len(self.order.large):
            return
        places, as_better, as_worse = self._tiles
        rows = self._top_first(ranked)[places]
        # The top rows as the better of their pairs and then, upside down, as the worse.
        for sign, blocks in [(1, as_better), (-1, as_worse)]:
            # One thread, since the tiles of a query share its top rows.
            pairs = AllPairs(rows, blocks, self.weights, self.row_weights, threads=1, sign=sign)
            pairs.add(scores, sigma, discounts, grad, hess)

    def _top_first(self, ranked: Queries) -> Ints:
        """The ranked rows, but below a large query's top in an order that reads memory in turn."""
        best, rows, in_top = self.order.best, ranked.rows.copy(), np.zeros(len(ranked.rows), bool)
        for span in map(best.span, self.order.large):
            members = best.rows[span]
            in_top[rows[span][:TOP_ROWS]] = True
            rows[span][TOP_ROWS:] = members[~in_top[members]]
        return rows

    @cached_property
    def _tie_order(self) -> Queries:
        """Among tied scores the worse label ranks first, which keeps row order out of the loss.

        That would fill a large query's top with the outliers of its best leaf, so lots are drawn.
        """
        best, keys = self.order.best, self.order.better.astype(np.float64)
        keys[best.rows[self._in_large]] = np.random.default_rng(0).random(self._in_large.sum())
        return best.sorted_by(keys)

    @cached_property
    def _in_large(self) -> NDArray[np.bool_]:
        sizes = self.order.best.sizes
        return np.repeat(np.isin(np.arange(len(sizes)), self.order.large), sizes)

    @cached_property
    def _tiles(self) -> tuple[Ints, Blocks, Blocks]:
        """Places in `_top_first`: a query's top rows, with one stretch after another of the rest.

        Pairs within the top count once, in the first tile.
        """
        best, tiles, is_first = self.order.best, [], []
        for span in map(best.span, self.order.large):
            top, rest = np.split(np.arange(span.start, span.stop), [TOP_ROWS])
            stretches = np.array_split(rest, len(rest) // _ROWS_IN_CACHE + 1)
            tiles += [np.concatenate([top, stretch]) for stretch in stretches]
            is_first += [k == 0 for k in range(len(stretches))]
        tiling = Queries.from_sizes(list(map(len, tiles)))
        in_top, others = tiling.places() < TOP_ROWS, tiling.expand(tiling.sizes - TOP_ROWS)
        as_better = in_top * (others + TOP_ROWS * tiling.expand(np.array(is_first)))
        bounds = tiling.bounds
        return np.concatenate(tiles), Blocks(bounds, as_better), Blocks(bounds, in_top * others)

    @cached_property
    def _small(self) -> AllPairs:
        return self._exact(self.order.whole, skipped=self._in_large)


class TiedPairs:
    """Pairs of equal labels with target 1/2; each weighs the product of its rows' `row_weights`.

    Such a pair costs half a win for each side. So every group of equal labels is doubled, and the
    copies that win are paired with the copies that lose.
    """

    def __init__(self, order: LabelOrder, row_weights: Floats, threads: int | None) -> None:
        group = order.best.expand(order.best.bounds[:-1]) + order.better
        self._halved = row_weights**2 / 2
        labels = np.repeat([1.0, 0.0], len(group))
        doubled = LabelOrder(labels, Queries.from_ids(np.tile(group, 2)))
        weights = unweighted(labels, doubled, Conventions())
        self._pairs = LabelPairs(doubled, weights, np.tile(np.sqrt(self._halved), 2), threads)
        self._has_twin = np.bincount(group, row_weights > 0)[group] > 1

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None:
        both = np.zeros((2, 2 * len(scores)), np.float32)
        self._pairs.add(np.tile(scores, 2), sigma, both[0], both[1])
        pulls, curves = both.reshape(2, 2, -1).sum(axis=1) * self._has_twin
        grad += pulls
        hess += (curves - sigma**2 * self._halved / 2).clip(0)  # less each row's pair with itself


class ListedPairs:
    """Explicit preferences."""

    def __init__(self, pairs: Pairs, row_weights: Floats | None) -> None:
        self._pairs = pairs if row_weights is None else pairs.weighted_by(row_weights)

    def listed(self) -> Pairs:
        return self._pairs

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None:
        pairs, n = self._pairs, len(scores)
        gap = sigma * pairs.gaps(scores)
        slope = sigma * pairs.weight * gap_slope(gap, pairs.target)
        curve = sigma**2 * pairs.weight * gap_curvature(gap)
        grad += np.bincount(pairs.winner, slope, n) - np.bincount(pairs.loser, slope, n)
        hess += np.bincount(pairs.winner, curve, n) + np.bincount(pairs.loser, curve, n)


@kernel
def _add_to_rows(sums: Floats, rows: Ints, sigma: float, grad: Singles, hess: Singles) -> None:
    for k in range(len(rows)):
        grad[rows[k]] += sigma * sums[0, k]
        hess[rows[k]] += sigma * sigma * max(sums[1, k], 0.0)
