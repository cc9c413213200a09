"""Position bias in click logs, learnt inside the loss."""

import numpy as np

from gbranknet.arrays import Floats, Singles

# Better documents tend to be shown higher, so quick offsets would take credit for relevance before
# the model had learnt it. At this share of a Newton step a round, they trail the model.
RATE_FOR_TREES = 0.05
RATE_FOR_NETWORKS = 0.1
# A small log says little about relevance, and the shown order is then worth learning from too. So
# offsets can shrink as if this many more rows had shown no bias, up to a limit.
UNBIASED_ROWS = 20_000
STRONGEST_PULL = 0.3


class PositionOffsets:
    """An offset for each shown position, which the loss adds to the scores.

    It soaks up the clicks that the position alone explains, so the model need not. The model's
    own scores never include it.
    """

    def __init__(self, shown: Floats, rate: float, shrink: bool = False) -> None:
        self._rate = rate
        self.positions, self._slots = np.unique(shown, return_inverse=True)
        self.values = np.zeros(len(self.positions))
        self._pull = min(UNBIASED_ROWS / len(shown), STRONGEST_PULL) if shrink else 0.0

    def of_rows(self) -> Floats:
        """The offset of each training row."""
        return self.values[self._slots]

    def of(self, shown: Floats | None) -> Floats | float:
        """For other rows. A position that training lacked takes a neighbour's offset."""
        if shown is None:
            return 0.0
        return self.values.take(np.searchsorted(self.positions, shown), mode="clip")

    def learn(self, grad: Floats | Singles, hess: Floats | Singles) -> None:
        """One damped Newton step. A row's worth of ridge keeps rare positions near the others."""
        slots, n, ridge = self._slots, len(self.values), float(hess.mean())
        if ridge > 0:
            slope = np.bincount(slots, grad, n) + ridge * self.values
            curve = np.bincount(slots, hess, n) + ridge
            centred = self.values - np.average(self.values, weights=curve)
            self.values -= self._rate * (slope / curve + self._pull * centred)

    def restore(self, table: list[list[float]]) -> None:
        positions, values = np.transpose(table)
        self.values = np.interp(self.positions, positions, values - values.mean())

    def table(self) -> list[list[float]]:
        """[position, offset] pairs, with the first position's offset at 0."""
        return np.c_[self.positions, self.values - self.values[0]].tolist()  # type: ignore[no-any-return]
