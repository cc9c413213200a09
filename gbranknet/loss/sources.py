"""Where pairs come from. Each source adds its pairs' λ and Hessian to the rows' totals."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from gbranknet.arrays import Floats, Ints, Singles
from gbranknet.data.pairs import Pairs
from gbranknet.data.queries import Queries
from gbranknet.jit import kernel
from gbranknet.loss.all_pairs import AllPairs
from gbranknet.loss.probabilities import gap_curvature, gap_slope
from gbranknet.loss.short_queries import SHORT_QUERY, ShortQueries, worth_bundling
from gbranknet.loss.weights import PairWeights, unweighted
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.grid import Blocks, LabelOrder, add_from_other_blocks

# In a large query, rank-weighted pairs must hold one of this many top rows. A multiple of LANES.
TOP_ROWS = 128


class Source(Protocol):
    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None: ...


class _FromLabels:
    def __init__(
        self, order: LabelOrder, weights: PairWeights, masses: Floats | None, threads: int | None
    ) -> None:
        self.order, self.weights, self.masses, self._threads = order, weights, masses, threads

    def _exact(self, rows: Ints, blocks: Blocks, sign: int = 1) -> AllPairs:
        levels = sign * self.weights.levels
        return AllPairs(rows, blocks, levels, self.masses, self.weights.boosts, self._threads)


class LabelPairs(_FromLabels):
    """Every pair of different labels, with weights that do not depend on the scores."""

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None:
        if not self.order.suits_grid(scores, sigma):
            self._whole.add(scores, sigma, None, grad, hess)
            return
        if not (self._short and self._short.add(scores, sigma, grad, hess)):
            self._within_blocks.add(scores, sigma, None, grad, hess)
        elif self._not_short:
            self._not_short.add(scores, sigma, None, grad, hess)
        for rows, bounds, levels, masses in self._large:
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
                    masses=masses,
                )
            _add_to_rows(sums, rows, sigma, grad, hess)

    def listed(self) -> Pairs:
        winner, loser = self.order.numbered_pairs(np.arange(self.order.worse.sum()))
        weight = (self.weights.levels[winner] - self.weights.levels[loser]).clip(0, 1)
        pairs = replace(Pairs.certain(winner, loser), weight=weight)
        return ListedPairs(pairs, self.masses).listed()

    @cached_property
    def _large(self) -> list[tuple[Ints, Ints, Floats | None, Floats | None]]:
        levels, masses = None if self.weights.uniform else self.weights.levels, self.masses
        return [
            (
                rows,
                bounds,
                None if levels is None else levels[rows],
                None if masses is None else masses[rows],
            )
            for _, rows, bounds in self.order.large_queries()
        ]

    @cached_property
    def _short(self) -> ShortQueries | None:
        best = self.order.best
        if not len(chosen := worth_bundling(best)):
            return None
        return ShortQueries(best, chosen, self.weights.levels, self.masses, self._threads)

    @cached_property
    def _not_short(self) -> AllPairs | None:
        best, blocks = self.order.best, self.order.blocks
        kept = np.repeat(best.sizes > SHORT_QUERY, best.sizes)
        return self._exact(best.rows[kept], blocks.only(kept)) if kept.any() else None

    @cached_property
    def _within_blocks(self) -> AllPairs:
        return self._exact(self.order.best.rows, self.order.blocks)

    @cached_property
    def _whole(self) -> AllPairs:
        return self._exact(self.order.best.rows, self.order.whole)


class RankedPairs(_FromLabels):
    """Pairs of different labels, weighted by their ranks. Large queries keep the top's pairs."""

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None:
        assert self.weights.worths is not None
        ranked = self._tie_order.sorted_by(scores)
        worths = self.weights.worths(ranked)
        self._small.add(scores, sigma, worths, grad, hess)
        if not len(self.order.large):
            return
        rows, top, sizes = ranked.rows[self._in_large], self._in_top, self._large_sizes
        bounds, size = np.cumsum([0, *sizes]), np.repeat(sizes, sizes)
        # The top rows as the better of their pairs and then, upside down, as the worse.
        for sign, partners in [(1, size), (-1, size - TOP_ROWS)]:
            top_pairs = self._exact(rows, Blocks(bounds, top * partners), sign)
            top_pairs.add(scores, sign * sigma, worths, grad, hess)

    @cached_property
    def _tie_order(self) -> Queries:
        """Among tied scores the worse label ranks first, which keeps row order out of the loss.

        That would fill a large query's top with the outliers of its best leaf, so lots are drawn.
        """
        best, keys = self.order.best, self.order.better.astype(np.float64)
        keys[best.rows[self._in_large]] = np.random.default_rng(0).random(len(self._in_large))
        return best.sorted_by(keys)

    @cached_property
    def _in_large(self) -> Ints:
        best = self.order.best
        return np.flatnonzero(
            np.repeat(np.isin(np.arange(len(best)), self.order.large), best.sizes)
        )

    @cached_property
    def _in_top(self) -> Ints:
        return (self.order.best.places()[self._in_large] < TOP_ROWS).astype(np.int64)

    @property
    def _large_sizes(self) -> Ints:
        return self.order.best.sizes[self.order.large]

    @cached_property
    def _small(self) -> AllPairs:
        partners = self.order.whole.partners.copy()
        partners[self._in_large] = 0
        return self._exact(self.order.best.rows, Blocks(self.order.best.bounds, partners))


class TiedPairs:
    """Pairs of equal labels with target 1/2; each weighs the product of its rows' `masses`.

    Such a pair costs half a win for each side. So every group of equal labels is doubled, and the
    copies that win are paired with the copies that lose.
    """

    def __init__(self, order: LabelOrder, masses: Floats, threads: int | None) -> None:
        group = order.best.expand(order.best.bounds[:-1]) + order.better
        self._halved = masses**2 / 2
        labels = np.repeat([1.0, 0.0], len(group))
        doubled = LabelOrder(labels, Queries.from_ids(np.tile(group, 2)))
        weights = unweighted(labels, doubled, Conventions())
        self._pairs = LabelPairs(doubled, weights, np.tile(np.sqrt(self._halved), 2), threads)
        self._has_twin = np.bincount(group, masses > 0)[group] > 1

    def add(self, scores: Floats, sigma: float, grad: Singles, hess: Singles) -> None:
        both = np.zeros((2, 2 * len(scores)), np.float32)
        self._pairs.add(np.tile(scores, 2), sigma, both[0], both[1])
        pulls, curves = both.reshape(2, 2, -1).sum(axis=1) * self._has_twin
        grad += pulls
        hess += (curves - sigma**2 * self._halved / 2).clip(0)  # less each row's pair with itself


class ListedPairs:
    """Explicit preferences."""

    def __init__(self, pairs: Pairs, masses: Floats | None) -> None:
        self._pairs = pairs if masses is None else pairs.weighted_by(masses)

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
