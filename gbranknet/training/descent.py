"""A network's gradient, once a query or once a pair as RankNet first did, and its optimiser."""

from collections.abc import Iterator

import numpy as np

from gbranknet.arrays import Floats
from gbranknet.loss.probabilities import gap_slope
from gbranknet.loss.ranknet import RankNetLoss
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
