"""The loss on one data set."""

from dataclasses import dataclass, field, replace

import numpy as np

from gbranknet.arrays import Floats, Singles, finite
from gbranknet.data.dataset import RankingData
from gbranknet.data.pairs import Pairs
from gbranknet.errors import SettingError, require_number, unknown
from gbranknet.loss.sources import LabelPairs, ListedPairs, RankedPairs, Source, TiedPairs
from gbranknet.loss.weights import PAIR_WEIGHTS
from gbranknet.metrics.conventions import Conventions
from gbranknet.pairs.order import LabelOrder


@dataclass(frozen=True)
class LossOptions:
    """The defaults are the textbook loss. `RankNetObjective` describes each option."""

    sigma: float = 1.0
    pair_weight: str = "none"
    normalize: float = 0.0
    tie_weight: float = 0.0
    rescale: bool = False
    shrink_offsets: bool = False
    conventions: Conventions = field(default_factory=Conventions)

    def __post_init__(self) -> None:
        require_number("sigma", self.sigma)
        require_number("normalize", self.normalize, 0, 1, closed=True)
        require_number("tie_weight", self.tie_weight, closed=True)
        if self.pair_weight not in PAIR_WEIGHTS:
            raise unknown("pair weight", self.pair_weight, PAIR_WEIGHTS)
        if self.tie_weight and self.pair_weight in ("ndcg", "err"):
            raise SettingError(
                f"swapping tied labels changes no {self.pair_weight}, so ties cannot weigh anything"
            )


class RankNetLoss:
    """λ and the Hessian as a function of the scores. What the labels decide is worked out once.

    It trains on the data's explicit pairs if it has any, else on its labels.
    """

    def __init__(self, data: RankingData, options: LossOptions, threads: int | None = None) -> None:
        self.sigma, self._rows = float(options.sigma), len(data)
        queries = data.queries
        # A query's weight is applied apart from its rows', or normalising would cancel it.
        factors, row_weights = np.ones(len(queries)), None
        if data.weight is not None:
            factors = queries.weights(data.weight)
            row_weights = np.sqrt(data.weight / queries.expand(np.where(factors > 0, factors, 1)))
        self._sources, spans = _sources(data, options, row_weights, threads)

        # At equal scores every pair adds w / 4 to the Hessians of its two rows.
        totals = np.ones(len(queries))
        if options.normalize or options.rescale:
            hess = self._sums(np.zeros(len(data)), 1.0)[1]
            totals = 2 * queries.reduce(np.add, hess.astype(np.float64))
        divisors = np.where(totals > 0, totals, np.inf) ** options.normalize
        factors *= spans ** (1 - options.normalize) / divisors
        self.total_hessian = float(factors @ totals) / 2
        self._query_factors, self._queries = factors, queries
        self.scale_by(
            len(data) / self.total_hessian if options.rescale and self.total_hessian else 1
        )

    def scale_by(self, scale: float) -> None:
        """Set the multiplier of the whole loss."""
        self.row_factors = self._queries.expand((scale * self._query_factors).astype(np.float32))

    def __call__(self, scores: Floats) -> tuple[Singles, Singles]:
        """(λ, Hessian), in row order. A negative λ moves a document up."""
        grad, hess = self._sums(finite(scores, "scores", self._rows), self.sigma)
        grad *= self.row_factors
        hess *= self.row_factors
        return grad, hess

    def listed_pairs(self) -> Pairs:
        """Every pair with its whole weight, for training that visits them one by one."""
        source, *others = self._sources
        if others or not isinstance(source, LabelPairs | ListedPairs):
            raise SettingError("rank weights and ties cannot be taken pair by pair")
        pairs = source.listed()
        return replace(pairs, weight=pairs.weight * self.row_factors[pairs.winner])

    def _sums(self, scores: Floats, sigma: float) -> tuple[Singles, Singles]:
        grad, hess = np.zeros(self._rows, np.float32), np.zeros(self._rows, np.float32)
        for source in self._sources:
            source.add(scores, sigma, grad, hess)
        return grad, hess


def _sources(
    data: RankingData, options: LossOptions, row_weights: Floats | None, threads: int | None
) -> tuple[list[Source], Floats]:
    """The sources of pairs, and for each query the size of the weight that they count as 1."""
    if data.pairs is not None:
        if options.tie_weight or options.pair_weight in ("ndcg", "err"):
            raise SettingError("explicit pairs bring their own weights and targets")
        return [ListedPairs(data.pairs, row_weights)], np.ones(len(data.queries))
    conventions = options.conventions.settled(data.y)
    labels = conventions.read(data.y)
    order = LabelOrder(labels, data.queries)
    weights = PAIR_WEIGHTS[options.pair_weight](labels, order, conventions)
    kind = LabelPairs if weights.discounts is None else RankedPairs
    sources: list[Source] = [kind(order, weights, row_weights, threads)]
    if options.tie_weight:
        tied = np.sqrt(options.tie_weight / data.queries.expand(weights.spans))
        sources.append(
            TiedPairs(order, tied if row_weights is None else tied * row_weights, threads)
        )
    return sources, weights.spans
