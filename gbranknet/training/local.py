"""The procedure's trainer on one machine."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from gbranknet.arrays import Floats, Ints
from gbranknet.data.dataset import RankingData
from gbranknet.data.searches import searches
from gbranknet.data.splits import hold_out, usable_folds
from gbranknet.loss.positions import PositionOffsets
from gbranknet.metrics.evaluator import Evaluator
from gbranknet.model.calibration import fit_scale
from gbranknet.training.job import Job
from gbranknet.training.procedure import Schedule, Watch

# Rows of the training data, other data, or nothing.
Watched: TypeAlias = Ints | RankingData | None


class Run(Protocol):
    """One member in training."""

    offsets: PositionOffsets | None

    def step(self) -> None: ...

    def watched_scores(self) -> Floats: ...

    def keep(self) -> None: ...


R = TypeVar("R", bound=Run)


class LocalTrainer(Generic[R]):
    """`start(member, rows, watched)` begins a run on some of the job's rows, or on all for None."""

    def __init__(
        self, start: Callable[[int, Ints | None, Watched], R], job: Job, schedule: Schedule
    ) -> None:
        self._start, self._job, self._schedule = start, job, schedule
        self.usable_queries = int(job.data.usable_queries().sum())
        self.has_validation = job.valid is not None
        self.runs: list[R] = []
        self._scores: Floats | None = None

    def begin(self, watch: Watch | None) -> int:
        job, schedule = self._job, self._schedule
        self.runs, self._watched, self._scores = [], None, None  # old copies go before new come
        if watch in ("held-out", "out-of-fold"):
            splits = self._splits()
            self.runs = [self._start(member, *split) for member, split in enumerate(splits)]
            self._watched = job.data.without_features(np.concatenate([held for _, held in splits]))
            self._shown = [job.data.without_features(held).position for _, held in splits]
        else:
            self.runs = [self._start(member, None, job.valid) for member in range(schedule.members)]
            self._watched = job.valid
            self._shown = [job.valid.position if job.valid else None] * schedule.members
        if self._watched is None:
            return 0
        conventions, sigma = job.record.conventions, job.loss.sigma
        self._evaluator = Evaluator(self._watched, [schedule.metric], conventions, sigma)
        self._kept_scores = self._watched_scores()
        return len(self._watched.queries)

    def step(self) -> None:
        for run in self.runs:
            run.step()

    def figure(self) -> float:
        self._scores = self._watched_scores()
        return self._evaluator.means(self._scores)[0]

    def keep(self) -> None:
        for run in self.runs:
            run.keep()
        if self._scores is not None:
            self._kept_scores = self._scores

    def probability_scale(self) -> float:
        assert self._watched is not None
        # A held-out row has one member's score, and the finished model sums them all.
        summed = 1 if self.has_validation else len(self.runs)
        return fit_scale(self._watched, self._kept_scores) / summed

    def _splits(self) -> list[tuple[Ints, Ints]]:
        data, schedule = self._job.data, self._schedule
        if schedule.members > 1:
            return usable_folds(data, schedule.members, schedule.seed)
        return [hold_out(*searches(data), schedule.holdout, schedule.seed)]

    def _watched_scores(self) -> Floats:
        parts = [
            run.offsets.added_to(run.watched_scores(), shown)
            if run.offsets
            else run.watched_scores()
            for run, shown in zip(self.runs, self._shown, strict=True)
        ]
        same_rows = self.has_validation or len(parts) == 1
        return sum(parts[1:], parts[0]) if same_rows else np.concatenate(parts)
