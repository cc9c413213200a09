"""Several learners that train in step, stop together and are summed."""

import numpy as np

from gbranknet.arrays import Floats
from gbranknet.data.dataset import RankingData
from gbranknet.training.learner import LocalLearner, Result
from gbranknet.training.trees import TreeLearner


class Ensemble(LocalLearner):
    """The members share their validation data, or each has a fold of `data` for its own."""

    def __init__(self, members: list[TreeLearner], data: RankingData) -> None:
        self._members = members
        self._folds = [m.split.held_out for m in members if m.split.held_out is not None]
        valid = data.without_features(np.concatenate(self._folds)) if self._folds else None
        super().__init__(valid or members[0].valid, members[0].config)

    def start(self, validate: bool) -> None:
        for member in self._members:
            member.start(validate)

    def step(self) -> None:
        for member in self._members:
            member.step()

    def predict_validation(self) -> Floats:
        parts = [member.predict_validation() for member in self._members]
        return np.concatenate(parts) if self._folds else sum(parts[1:], parts[0])

    def mark_best(self) -> None:
        super().mark_best()
        for member in self._members:
            member.mark_best()

    def probability_scale(self) -> float:
        # A row of a fold has one member's score, and the finished model sums them all.
        return super().probability_scale() / (len(self._folds) or 1)

    def result(self) -> Result:
        forests = [member.forest() for member in self._members]
        forest = forests[0].with_trees([tree for part in forests for tree in part.trees])
        offsets = self._members[0].offsets
        counts = tuple(len(part.trees) for part in forests)
        return Result(forest, offsets.table() if offsets else None, counts)
