"""One worker's part of a fit. It lives as a Dask actor, so all its calls run on one thread,
which is where LightGBM keeps its connections to the other workers."""

import socket
from dataclasses import replace
from typing import Any

import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.data.hashing import Hashes
from gbranknet.data.schema import Schema
from gbranknet.distributed.shards import hashes_of, joined_labels
from gbranknet.metrics.evaluator import weighted_sum
from gbranknet.training.bins import Bins
from gbranknet.training.config import Config
from gbranknet.training.learner import Split
from gbranknet.training.trees import TreeLearner


class WorkerLearner(TreeLearner):
    """Every worker finds its bins from the same `sample`, so that all agree on them."""

    def __init__(
        self,
        parts: list[RankingData],
        valid_parts: list[RankingData],
        sample: RankingData,
        schema: Schema,
        config: Config,
        sides: tuple[Hashes, Hashes] | None,
    ) -> None:
        rows = joined_labels(parts, schema)
        split = Split(joined_labels(valid_parts, schema) if valid_parts else None)
        split = split if sides is None else _own_part(rows, *sides)
        super().__init__(
            rows, split, config, Bins(sample, config.lightgbm_params(), config.cut_tails)
        )
        self.dataset = self.bins.of([part.X for part in parts])
        if valid_parts:
            self.valid_set = self.bins.of([part.X for part in valid_parts])

    def reserve_port(self) -> int:
        """It is held until `join`, so that no worker on the same host is given it too."""
        self.leave()
        self._reserved = socket.socket()
        self._reserved.bind(("", 0))  # without listening, so nothing can connect
        return int(self._reserved.getsockname()[1])

    def join(self, validate: bool, widen: bool, network: dict[str, Any]) -> tuple[int, float]:
        """`start` or `widen`, once every worker has. Returns the rows and their Hessian."""
        if network:
            self._reserved.close()
        self.params |= network
        self.widen() if widen else self.start(validate)
        self._validates = validate and self.valid is not None
        assert self.objective is not None
        return len(self.objective.loss.row_factors), self.objective.loss.total_hessian

    def scale_loss(self, scale: float) -> None:
        assert self.objective is not None
        self.objective.loss.scale_by(scale)

    def advance(self, last_was_best: bool, pace: float) -> tuple[float, float, float]:
        """One round. Returns the validation queries' weighted metric, weight and gain."""
        if last_was_best:
            self.mark_best()
        self.step(pace)
        if not self._validates:
            return 0.0, 0.0, 0.0
        self._latest = self.predict_validation()
        [values] = self.evaluator.per_query(self._latest)
        gain = 0.0 if self.config.patience else self.validation_gain()
        return *weighted_sum(values, self.evaluator.query_weights), gain

    def validation_rows(self) -> RankingData | None:
        """With their best predictions as the one feature."""
        if self.valid is None or self.best_predictions is None:
            return None
        return replace(self.valid, X=self.best_predictions[:, None])

    def leave(self) -> None:
        if hasattr(self, "booster"):
            self.booster.free_network()


def sample_of(parts: list[RankingData], share: float) -> RankingData:
    rng = np.random.default_rng(0)
    return RankingData.joined([part.take(rng.random(len(part)) < share) for part in parts])


def _own_part(rows: RankingData, train: Hashes, held_out: Hashes) -> Split:
    """Of the split that the client has made of all the queries."""
    trains, held = (
        rows.queries.expand(np.isin(hashes_of(rows), side)) for side in (train, held_out)
    )
    # LightGBM needs every worker to train on something. A lone row is in no pair.
    train_rows = np.flatnonzero(trains) if trains.any() else np.zeros(1, np.int64)
    if not held.any():
        return Split(None, train_rows)
    return Split(rows.without_features(held), train_rows, np.flatnonzero(held))
