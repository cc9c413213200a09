"""The original RankNet, a small neural network, and its linear special case."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from gbranknet.arrays import Ints
from gbranknet.data.dataset import RankingData
from gbranknet.errors import SettingError, require_count, require_number, unknown
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.names import Metric
from gbranknet.model.network import Inputs, Network
from gbranknet.model.record import Record
from gbranknet.training.descent import Adam, NetworkRun
from gbranknet.training.job import Job
from gbranknet.training.local import LocalTrainer, Watched
from gbranknet.training.procedure import Procedure, Schedule
from gbranknet.training.ranker import Ranker

UPDATES = ("query", "pair")


@dataclass(kw_only=True, repr=False, eq=False)
class LinearRankNet(Ranker):
    """A weighted sum of standardised features, trained on RankNet's loss by gradient descent.

    A round is one pass over the queries. Parameters not listed here are as in `GBRankNet`.

    Parameters
    ----------
    update : "query" or "pair"
        Step once a query, from each document's summed λ; or after every pair, as RankNet first
        did, which costs a pass through the model for each pair.
    learning_rate, weight_decay : float
        Of the Adam optimiser.
    """

    kind: ClassVar[str] = "linear"

    update: str = "query"
    learning_rate: float = 0.002
    weight_decay: float = 0.1
    n_rounds: int | None = None
    metric: str | None = None
    min_rounds: int = 5
    patience: int = 15
    max_rounds: int = 300
    holdout: float = 0.2
    refit: bool = True
    sigma: float = 1.0
    pair_weight: str = "gain"
    normalize: float = 1.0
    tie_weight: float = 0.0
    clicks: str = "offsets"
    convention: str | Conventions | None = None
    random_state: int | None = 0
    n_jobs: int | None = None

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() - self.get_params().keys():
            raise unknown(f"parameter of a {self.kind} model", name, self.get_params())
        super().set_params(**params)
        return self

    def _layers(self) -> tuple[int, ...]:
        return ()

    def _train(self, job: Job) -> tuple[Network, Record]:
        self._check(job)
        data, hidden = job.data, self._layers()
        scaling = Inputs.fit(data.X, data.schema, squash=bool(hidden))
        inputs = scaling(data.X)

        def start(member: int, rows: Ints | None, watched: Watched) -> NetworkRun:
            network, rng = Network(scaling, hidden), np.random.default_rng(job.seed)
            network.randomise(rng)
            optimiser = Adam(network.parameters, self.learning_rate, self.weight_decay)
            own, part = (
                (inputs, data) if rows is None else (inputs[rows], data.without_features(rows))
            )
            run = NetworkRun(network, own, part, job.loss, optimiser, self.update == "pair", rng)
            if isinstance(watched, RankingData):
                run.watched = scaling(watched.X)
            elif watched is not None:
                run.watched = inputs[watched]
            return run

        stopping = self.min_rounds, self.max_rounds, self.patience, self.holdout, self.refit
        schedule = Schedule(self.n_rounds, *stopping, Metric.parse(job.record.metric), job.seed)
        trainer = LocalTrainer(start, job, schedule)
        procedure = Procedure(trainer, schedule, job.record.training)
        for report in procedure.rounds():
            job.progress(*report)
        [run] = trainer.runs
        training = replace(
            procedure.training, position_offsets=run.offsets.table() if run.offsets else None
        )
        return run.result(), replace(job.record, training=training)

    def _check(self, job: Job) -> None:
        require_number("learning_rate", self.learning_rate, 0, 1)
        require_number("weight_decay", self.weight_decay, 0, 1, closed=True)
        if self.update not in UPDATES:
            raise unknown("update", self.update, UPDATES)
        if job.init_model is not None or job.checkpoint is not None:
            raise SettingError("only a model of trees can be continued")
        if self.update == "pair" and job.data.position is not None:
            raise SettingError("position offsets need update='query'")


@dataclass(kw_only=True, repr=False, eq=False)
class NeuralRankNet(LinearRankNet):
    """The original RankNet: a small network of tanh units. Otherwise as `LinearRankNet`.

    Parameters
    ----------
    hidden : int or tuple of int
        The units in each hidden layer.
    """

    kind: ClassVar[str] = "neural"

    hidden: int | tuple[int, ...] = 32
    learning_rate: float = 0.001

    def _layers(self) -> tuple[int, ...]:
        layers = tuple(np.ravel(self.hidden).tolist())
        for units in layers:
            require_count("hidden", units, 1, 4096)
        return layers
