"""One worker's share of a fit. It lives as a Dask actor, so all its calls run on one thread,
which is where LightGBM keeps its connections to the other workers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gbranknet.arrays import Floats
from gbranknet.data.dataset import RankingData
from gbranknet.data.schema import Schema
from gbranknet.distributed.shards import hashes_of, joined_labels
from gbranknet.loss.ranknet import LossOptions
from gbranknet.metrics.evaluator import Evaluator, weighted_sum
from gbranknet.metrics.names import Metric
from gbranknet.model.calibration import fit_scale
from gbranknet.model.forest import Forest
from gbranknet.model.thresholds import fit_for_float32
from gbranknet.training.bins import Bins, subset
from gbranknet.training.boosting import TreeRun
from gbranknet.training.lesson import Lesson
from gbranknet.training.recipe import Shape


@dataclass(frozen=True)
class Census:
    """`labels` stand for all the worker's labels in deciding the gain and the top grade."""

    shape: Shape
    queries: int
    usable_queries: int
    labels: list[float]


def census(parts: list[RankingData], schema: Schema) -> Census:
    rows = joined_labels(parts, schema)
    telling = [rows.y.min(), rows.y.max(), rows.y[np.argmax(rows.y % 1)]]
    return Census(
        replace(Shape.of(rows), values=sum(part.X.size for part in parts)),
        len(rows.queries),
        int(rows.usable_queries().sum()),
        telling,
    )


def sample(parts: list[RankingData], share: float) -> RankingData:
    rng = np.random.default_rng(0)
    return RankingData.joined([part.take(rng.random(len(part)) < share) for part in parts])


class Learner:
    def __init__(
        self,
        parts: list[RankingData],
        valid_parts: list[RankingData],
        common_sample: RankingData,
        schema: Schema,
        settings: dict[str, Any],
        loss: LossOptions,
        cautious: bool,
    ) -> None:
        self._cautious = cautious
        self._rows = joined_labels(parts, schema)
        self._valid = joined_labels(valid_parts, schema) if valid_parts else None
        self._settings, self._loss, self._sample = settings, loss, common_sample
        # Every worker bins the same sample, so that all agree on the bins.
        self._bins = Bins(common_sample, settings)
        self._all = self._bins.of_matrices([part.X for part in parts])
        self._valid_set = (
            self._bins.of_matrices([part.X for part in valid_parts]) if valid_parts else None
        )
        self._run: TreeRun | None = None

    def prepare(self, holdout: float, seed: int, metric: Metric | None) -> tuple[int, float, int]:
        """Choose the next run's rows. Returns their count and Hessian, and the watched queries.

        Whether a query is held out depends on its id alone, not on where it landed.
        """
        self.disconnect()
        rows, self._watched, self._watched_set = self._rows, self._valid, self._valid_set
        self._train_set = self._all
        if holdout:
            draws = (hashes_of(rows) ^ np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15) / 2.0**64
            held = rows.queries.expand((draws < holdout) & rows.usable_queries())
            if held.all():  # LightGBM needs every worker to train on something
                held[:] = False
            if held.any():
                self._watched, rows = rows.without_features(held), rows.without_features(~held)
                self._train_set, self._watched_set = (
                    subset(self._all, np.flatnonzero(m)) for m in (~held, held)
                )
        if metric is None or self._watched is None:
            self._watched = self._watched_set = None
        else:
            self._evaluator = Evaluator(
                self._watched, [metric], self._loss.conventions, self._loss.sigma
            )
        self._lesson = Lesson(rows, self._loss, self._settings["num_threads"], self._cautious)
        return (
            len(rows),
            self._lesson.loss.total_hessian,
            len(self._watched.queries) if self._watched else 0,
        )

    def connect(self, scale: float, network: dict[str, Any]) -> None:
        """Returns once every worker has called it."""
        self._lesson.loss.scale_by(scale)
        settings = self._settings | network
        self._run = TreeRun(self._bins, settings, self._train_set, self._watched_set, self._lesson)

    def step(self, keep_previous: bool) -> tuple[float, float]:
        """One round. Returns the weighted sum of the watched queries' metric, and their weight."""
        assert self._run is not None
        if keep_previous:
            self.keep()
        self._run.step()
        if self._watched is None:
            return 0.0, 0.0
        self._scores = self._run.watched_scores()
        [values] = self._evaluator.per_query(self._scores)
        return weighted_sum(values, self._evaluator.query_weights)

    def keep(self) -> None:
        assert self._run is not None
        self._run.keep()
        self._kept_scores: Floats | None = self._scores if self._watched else None

    def probability_scale(self) -> float:
        if self._watched is None or self._kept_scores is None:
            return 0.0
        return fit_scale(self._watched, self._kept_scores)

    def result(self) -> Forest:
        assert self._run is not None
        return fit_for_float32(self._run.result(), self._sample.X)

    def disconnect(self) -> None:
        if self._run is not None:
            self._run.disconnect()
        self._run = None
