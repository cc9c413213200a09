"""The procedure's trainer on a cluster."""

import numpy as np

from gbranknet.distributed.crew import Crew
from gbranknet.metrics.evaluator import defined
from gbranknet.model.forest import Forest
from gbranknet.training.procedure import Schedule, Watch


class ClusterTrainer:
    """A round is one call to each worker, so `keep` travels with whichever call comes next."""

    def __init__(
        self, crew: Crew, schedule: Schedule, usable_queries: int, has_validation: bool
    ) -> None:
        self._crew, self._schedule, self._keep = crew, schedule, False
        self.usable_queries, self.has_validation = usable_queries, has_validation

    def begin(self, watch: Watch | None) -> int:
        schedule, self._keep = self._schedule, False
        holdout = schedule.holdout if watch == "held-out" else 0
        prepared = self._crew.call("prepare", holdout, schedule.seed, watch and schedule.metric)
        rows, hessians, self._watched = zip(*prepared, strict=True)
        self._crew.connect(sum(rows) / (sum(hessians) or 1))  # the loss has one scale everywhere
        return sum(self._watched)

    def step(self) -> None:
        self._sums, self._keep = self._crew.call("step", self._keep), False

    def figure(self) -> float:
        total, weight = np.sum(self._sums, axis=0)
        return defined(self._schedule.metric, float(total / weight) if weight else np.nan)

    def keep(self) -> None:
        self._keep = True

    def probability_scale(self) -> float:
        self._settle()
        return float(np.average(self._crew.call("probability_scale"), weights=self._watched))

    def finish(self) -> Forest:
        self._settle()
        forest: Forest = self._crew.call_one("result")
        self._crew.call("disconnect")
        return forest

    def _settle(self) -> None:
        if self._keep:
            self._crew.call("keep")
        self._keep = False
