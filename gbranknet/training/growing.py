"""One fit of boosted trees, from a checked job to a forest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import lightgbm as lgb
import numpy as np

from gbranknet.arrays import Floats, Ints
from gbranknet.data.dataset import RankingData
from gbranknet.errors import DataError
from gbranknet.model.forest import Forest
from gbranknet.model.record import Record
from gbranknet.model.relative import extended, with_relative
from gbranknet.model.thresholds import fit_for_float32
from gbranknet.training.bins import Bins, bins_of, stretches
from gbranknet.training.boosting import TreeRun
from gbranknet.training.checkpoints import Checkpoints
from gbranknet.training.job import Job
from gbranknet.training.lesson import Lesson
from gbranknet.training.local import LocalTrainer, Watched
from gbranknet.training.procedure import Procedure, Schedule
from gbranknet.training.recipe import HUGE


@dataclass(frozen=True)
class Plan:
    """LightGBM's settings for each member, and the user's own among them."""

    settings: list[dict[str, Any]]
    schedule: Schedule
    chosen: dict[str, Any]
    cautious: bool  # as `Lesson` has it


class Grower:
    def __init__(self, job: Job, plan: Plan) -> None:
        self.job, self.plan = job, plan
        self._data = self._extended(job.data)
        # The trainer splits by the rows as given, where a search's repeats still look alike.
        widened = replace(job, valid=job.valid and self._extended(job.valid))
        self._checkpoints = Checkpoints(job)
        self._origin = self._checkpoints.origin()
        self._earlier: dict[int, list[str]] = {}
        self._trainer = LocalTrainer(self._start, widened, plan.schedule)
        start = self._origin.training or job.record.training
        self._procedure = Procedure(self._trainer, plan.schedule, start)

    def grow(self) -> tuple[Forest, Record]:
        for report in self._procedure.rounds():
            try:
                self.job.progress(*report)
                self._checkpoints.save_if_due(self._snapshot)
            except KeyboardInterrupt:  # between rounds, where the state is whole
                self._checkpoints.save_if_due(self._snapshot, now=True)
                raise
        for run in self._trainer.runs:
            run.finish()
        forest, record, _ = self._snapshot()
        if not len(forest.nodes.feature):
            raise self._no_split()
        forest = fit_for_float32(forest, self._data.X)
        self._checkpoints.finish(forest, record)
        return forest, record

    def teach(self, rows: RankingData, dataset: lgb.Dataset) -> Lesson | None:
        """What drives a run on `rows`, whose features are in `dataset`."""
        return Lesson(rows, self.job.loss, self.plan.settings[0]["num_threads"], self.plan.cautious)

    def _start(self, member: int, rows: Ints | None, watched: Watched) -> TreeRun:
        data = self._data
        bins, train, watched_set = self._datasets(rows, watched)
        lesson = self.teach(data if rows is None else data.without_features(rows), train)
        settings = self.plan.settings[member]
        # A checkpoint's trees belong to the first stage that runs; a refit after it starts anew.
        resumed = (
            self._origin.members[member]
            if self._origin.members and member not in self._earlier
            else []
        )
        self._earlier[member] = resumed
        saved = self._origin.training and self._origin.training.position_offsets
        if resumed and saved and lesson and lesson.offsets:
            lesson.offsets.restore(saved)
        if resumed:
            settings = settings | {"seed": (settings["seed"] + len(resumed)) % 2**31}
        run = TreeRun(bins, settings, train, watched_set, lesson)
        if self._origin.forest and (trees := self._origin.initial + resumed):
            earlier = self._origin.forest.with_trees(trees)
            scores: Floats = earlier.score(data.X)
            run.head_start = scores if rows is None else scores[rows]
            if isinstance(watched, RankingData):
                run.watched_head_start = earlier.score(watched.X)
            elif watched is not None:
                run.watched_head_start = scores[watched]
        return run

    def _datasets(
        self, rows: Ints | None, watched: Watched
    ) -> tuple[Bins, lgb.Dataset, lgb.Dataset | None]:
        X, schedule = self._data.X, self.plan.schedule
        is_only_run = schedule.members == 1 and not schedule.refit
        is_huge = isinstance(X, np.ndarray) and len(X) >= HUGE and X.flags.c_contiguous
        if is_only_run and isinstance(watched, np.ndarray) and is_huge:
            # Cutting the two parts out of the whole's bins would hold those twice.
            bins = self._binned(rows)
            return bins, bins.of(None), bins.of_matrices(stretches(X, watched))
        bins = self._all_bins
        return bins, bins.of(rows), None if watched is None else bins.of(watched)

    @cached_property
    def _all_bins(self) -> Bins:
        return self._binned(None)

    def _binned(self, only: Ints | None) -> Bins:
        shareable = not self.job.record.relative
        bins = bins_of(self._data, self.plan.settings[0], only, shareable)
        if not bins.allow_a_split():
            raise self._no_split()
        return bins

    def _snapshot(self) -> tuple[Forest, Record, list[int]]:
        runs, training = self._trainer.runs, self._procedure.training
        forests = [run.result() for run in runs]
        parts = [self._origin.initial, *(self._earlier[k] + f.trees for k, f in enumerate(forests))]
        if offsets := runs[0].offsets:
            training = replace(training, position_offsets=offsets.table())
        forest = forests[0].with_trees([tree for part in parts for tree in part])
        return forest, replace(self.job.record, training=training), list(map(len, parts))

    def _extended(self, data: RankingData) -> RankingData:
        if not (columns := self.job.record.relative):
            return data
        return replace(
            data,
            X=with_relative(data.X, data.queries, columns),
            schema=extended(data.schema, columns),
        )

    def _no_split(self) -> DataError:
        reason = "too few rows differ in any feature; try a lower min_data_in_leaf"
        if limits := [
            key for key in self.plan.chosen if key.startswith(("min_", "lambda_", "cegb_"))
        ]:
            reason = f"the limits are too strict for {len(self._data):,} rows ({', '.join(limits)})"
        return self._data.error(f"no tree could split, so every score would be equal: {reason}")
