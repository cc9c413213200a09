"""What a model is taught each round: the loss, and offsets for any shown positions."""

import numpy as np

from gbranknet.arrays import Floats, Singles
from gbranknet.data.dataset import RankingData
from gbranknet.loss.positions import RATE_FOR_TREES, PositionOffsets
from gbranknet.loss.ranknet import LossOptions, RankNetLoss


class Lesson:
    """Each call is one round, and moves the offsets one step.

    A pair's curvature falls as its scores part, and Newton's steps then grow on little evidence.
    So in a `cautious` lesson no row's Hessian falls below its value at equal scores. Its offsets
    are held back too.
    """

    def __init__(
        self,
        data: RankingData,
        options: LossOptions,
        threads: int | None = None,
        cautious: bool = False,
    ) -> None:
        self.loss, self._cautious = RankNetLoss(data, options, threads), cautious
        self._least_hessian: Singles | None = None
        self.offsets = None
        if data.position is not None:
            self.offsets = PositionOffsets(data.position, RATE_FOR_TREES, held_back=cautious)

    def __call__(self, scores: Floats) -> tuple[Singles, Singles]:
        grad, hess = self.loss(scores + self.offsets.of_rows() if self.offsets else scores)
        if self.offsets:
            self.offsets.learn(grad, hess)
        if self._cautious:
            if self._least_hessian is None:  # only now has a cluster settled the loss's scale
                self._least_hessian = self.loss(np.zeros(len(scores)))[1]
            np.maximum(hess, self._least_hessian, out=hess)
        return grad, hess
