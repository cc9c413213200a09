"""What all of gbranknet's estimators share: `fit`, and scikit-learn's interface."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from gbranknet.arrays import Floats
from gbranknet.data.dataset import RankingData
from gbranknet.data.schema import Schema
from gbranknet.errors import SettingError
from gbranknet.io.files import PathLike
from gbranknet.loss.ranknet import LossOptions
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.names import Metric, default_metrics
from gbranknet.model.calibration import fit_scale
from gbranknet.model.record import Record, Training
from gbranknet.model.trained import Scorer, TrainedModel
from gbranknet.training.inputs import (
    as_data,
    check_features,
    teachable,
    warn_of_shared_queries,
    weighted,
    without_weightless_rows,
)
from gbranknet.training.job import Job
from gbranknet.training.procedure import Progress


class Ranker(TrainedModel, BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. A subclass supplies its parameters and `_train`."""

    kind: ClassVar[str]
    n_rounds: int | None
    pair_weight: str
    normalize: float
    tie_weight: float
    clicks: str
    metric: str | None
    convention: str | Conventions | None
    random_state: int | None

    # A ranker needs the queries and any weights, so routing passes them without being asked.
    __metadata_request__fit: ClassVar = {"qid": True, "sample_weight": True}
    __metadata_request__predict: ClassVar = {"qid": True}
    __metadata_request__score: ClassVar = {"qid": True, "sample_weight": True}

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        query_weight: Mapping[Any, float] | None = None,
        position: ArrayLike | None = None,
        pairs: Any = None,
        valid: RankingData | tuple[Any, ArrayLike, ArrayLike] | None = None,
        init_model: "Ranker | None" = None,
        checkpoint: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn to rank.

        Parameters
        ----------
        X : RankingData; or an array, table or sparse matrix of shape (rows, features)
        y, qid : arrays of shape (rows,)
            Labels and query ids, unless X is RankingData. Rows may come in any order.
        sample_weight : array of shape (rows,)
            A pair weighs the geometric mean of its rows' weights.
        query_weight : mapping from query id to weight
        position : array of shape (rows,)
            Where each row was shown, if the labels are clicks.
        pairs : table or list
            Explicit preferences in place of labels: see `RankingData.with_pairs`.
        valid : RankingData or (X, y, qid)
            Queries to stop early on, in place of held-out ones.
        init_model : GBRankNet
            Add trees to this model's or, if it is a checkpoint of this fit, finish it.
        checkpoint : path
            Save the model there every few seconds, and resume from it if it is unfinished.
        progress : callable
            Gets a stage's name, its rounds so far, and their total or None, after each round.
        """
        if not isinstance(init_model, Ranker | None):
            raise SettingError("init_model must be a trained model; load_model opens a saved one")
        if not isinstance(valid, RankingData | tuple | None):
            raise SettingError("valid must be RankingData, or one tuple of (X, y, qid)")
        data = as_data(X, y, qid, init_model and init_model.schema)
        data = weighted(data, sample_weight, query_weight).with_positions(position)
        data = without_weightless_rows(data if pairs is None else data.with_pairs(pairs))
        # Grouping the rows keeps the interleaving of queries from changing which rows are sampled.
        data = teachable(data, self.clicks).grouped()
        check_features(data)
        labels = data.y
        if valid is not None:
            valid = without_weightless_rows(as_data(valid, like=data.schema))
            valid = teachable(valid, "offsets" if valid.position is None else self.clicks)
            warn_of_shared_queries(data.shared_queries(valid), "validation")
            labels = np.concatenate([labels, valid.y])
        outline = self._outline(data.schema, labels, (valid or data).pairs is not None)
        record = replace(outline, training=Training(len(data), len(data.queries), 0))
        loss = self._loss_options(record.conventions)
        job = Job(
            data, valid, record, loss, self._seed(), progress or _silent, init_model, checkpoint
        )
        return self._adopt(*self._train(job))

    def calibrate(self, X: Any, y: ArrayLike | None = None, qid: ArrayLike | None = None) -> Self:
        """Fit the scale of `probability` on queries that the model was not trained on."""
        data = teachable(as_data(X, y, qid, self.schema), "offsets")
        training = replace(self.training_, probability_scale=fit_scale(data, self.predict(data)))
        return self._adopt(self.scorer_, replace(self.record_, training=training))

    def score(
        self,
        X: Any,
        y: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The model's own metric, negated if lower is better, as scikit-learn expects."""
        metric = Metric.parse(self._fitted().metric)
        data = weighted(as_data(X, y, qid, self.schema), sample_weight)
        value = self.evaluate(data, str(metric))[str(metric)]
        return value if metric.higher_is_better else -value

    @property
    def has_fixed_rounds(self) -> bool:
        return self.n_rounds is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _train(self, job: Job) -> tuple[Scorer, Record]:
        raise NotImplementedError

    def _outline(self, schema: Schema, labels: Floats, stops_on_pairs: bool) -> Record:
        """The record of a model that is yet to be trained."""
        conventions = Conventions.of(self.convention).settled(labels)
        usual = "pair_accuracy" if stops_on_pairs else default_metrics(conventions.read(labels))[0]
        settings = self.get_params() | {"n_jobs": None}  # threads are each machine's own affair
        if isinstance(self.convention, Conventions):
            settings["convention"] = asdict(self.convention)
        metric = str(Metric.parse(self.metric or str(usual)))
        return Record(self.kind, schema, conventions, metric, settings, Training(0, 0, 0))

    def _loss_options(self, conventions: Conventions) -> LossOptions:
        return LossOptions(
            self.sigma, self.pair_weight, self.normalize, self.tie_weight, True, conventions
        )

    def _seed(self) -> int:
        return secrets.randbits(30) if self.random_state is None else self.random_state


def _silent(stage: str, done: int, total: int | None) -> None:
    pass
