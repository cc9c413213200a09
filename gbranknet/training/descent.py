"""Training a network by gradient descent: once a query, or once a pair as RankNet first did."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gbranknet.arrays import Floats, Ints
from gbranknet.data.dataset import RankingData
from gbranknet.loss.positions import RATE_FOR_NETWORKS, PositionOffsets
from gbranknet.loss.probabilities import gap_slope
from gbranknet.loss.ranknet import LossOptions, RankNetLoss
from gbranknet.model.network import Network


def query_gradient(
    network: Network, inputs: Floats, loss: RankNetLoss, shift: Floats
) -> tuple[Floats, Floats, Floats]:
    """The factorised form: one pass forward and back for each document.

    Returns the gradient, and the documents' λ and Hessian. `shift` is added to the scores.
    """
    scores, seen = network.forward(inputs)
    lambdas, hess = loss(scores + shift)
    return network.backward(seen, lambdas), lambdas, hess  # type: ignore[return-value]


def pair_gradients(
    network: Network, inputs: Floats, loss: RankNetLoss, rng: np.random.Generator
) -> Iterator[Floats]:
    """The original form: one pass for each pair, with the parameters as they are by then."""
    pairs, sigma = loss.listed_pairs(), loss.sigma
    for k in rng.permutation(len(pairs)):
        (s_i, s_j), seen = network.forward(inputs[[pairs.winner[k], pairs.loser[k]]])
        lambda_ij = pairs.weight[k] * sigma * gap_slope(sigma * (s_i - s_j), pairs.target[k])
        yield network.backward(seen, [lambda_ij, -lambda_ij])


class Adam:
    """Gradient descent with each parameter's step set by its own recent gradients."""

    def __init__(self, parameters: Floats, rate: float, decay: float) -> None:
        self._parameters, self._rate, self._decay, self._steps = parameters, rate, decay, 0
        self._mean, self._square = np.zeros_like(parameters), np.zeros_like(parameters)

    def step(self, gradient: Floats) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient**2 - self._square)
        rate = self._rate * (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        direction = self._mean / (np.sqrt(self._square) + 1e-12)
        self._parameters -= rate * (direction + self._decay * self._parameters)


class NetworkRun:
    """A round is one pass over the training queries, in a new random order."""

    def __init__(
        self,
        network: Network,
        inputs: Floats,
        rows: RankingData,
        options: LossOptions,
        optimiser: Adam,
        by_pair: bool,
        rng: np.random.Generator,
    ) -> None:
        self._network, self._inputs, self._optimiser = network, inputs, optimiser
        self._by_pair, self._rng = by_pair, rng
        self.offsets = (
            None if rows.position is None else PositionOffsets(rows.position, RATE_FOR_NETWORKS)
        )
        self.watched: Floats = np.empty((0, inputs.shape[1]))
        self._kept = network.parameters.copy()
        # The same loss as for trees, on one query at a time. Adam makes its scale irrelevant.
        options = replace(options, rescale=False)
        self._queries: list[tuple[Ints, RankNetLoss]] = [
            (members, RankNetLoss(query, options, 1)) for members, query in rows.each_usable_query()
        ]

    def step(self) -> None:
        shifts, grad, hess = np.zeros((3, len(self._inputs)))
        if self.offsets:
            shifts = self.offsets.of_rows()
        for k in self._rng.permutation(len(self._queries)):
            rows, loss = self._queries[k]
            if self._by_pair:
                for gradient in pair_gradients(self._network, self._inputs[rows], loss, self._rng):
                    self._optimiser.step(gradient)
            else:
                gradient, grad[rows], hess[rows] = query_gradient(
                    self._network, self._inputs[rows], loss, shifts[rows]
                )
                self._optimiser.step(gradient)
        if self.offsets:
            self.offsets.learn(grad, hess)

    def watched_scores(self) -> Floats:
        return self._network.forward(self.watched)[0]

    def keep(self) -> None:
        self._kept = self._network.parameters.copy()

    def result(self) -> Network:
        return Network(self._network.inputs, self._network.hidden, self._kept)
