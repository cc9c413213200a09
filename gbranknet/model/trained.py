"""What every trained model can do: score, rank, evaluate and save."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from gbranknet.arrays import Floats, Ids, Matrix
from gbranknet.data.dataset import RankingData
from gbranknet.data.features import as_matrix
from gbranknet.data.queries import Queries
from gbranknet.data.schema import Schema
from gbranknet.errors import DataError, DataWarning, require_count
from gbranknet.io.files import PathLike
from gbranknet.io.load import load
from gbranknet.loss.probabilities import pair_probability
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.evaluation import Evaluation, evaluate_data
from gbranknet.model.file import write_model
from gbranknet.model.record import Record, Training
from gbranknet.model.relative import source_columns, with_relative


class Scorer(Protocol):
    def score(self, X: Matrix, threads: int | None = None) -> Floats: ...

    def to_text(self) -> str: ...


class TrainedModel:
    """A scorer and its record, which training or loading supplies."""

    sigma: float
    n_jobs: int | None

    def predict(self, X: Any, qid: ArrayLike | None = None) -> Floats:
        """A score for each row, in the order given. Higher ranks first.

        Only a model with features relative to the query needs `qid`, or RankingData.
        """
        features = self.features_of(X, qid)
        return self.scorer_.score(features, self.n_jobs)

    def predict_file(self, *sources: Any, **options: Any) -> tuple[RankingData, Floats]:
        """`load` and `predict` in one, for files that may be larger than memory.

        Returns the rows without their features, and their scores.
        """
        options = {"require": ("qid",), "threads": self.n_jobs} | options | {"like": self}
        if self.needs_queries:
            options["require"] = {"qid", *options["require"]}
            data = load(*sources, **options)
            return data.without_features(np.arange(len(data))), self.predict(data)

        def scores(X: Matrix, schema: Schema) -> Matrix:
            return self.scorer_.score(self.schema.conform(X, schema), self.n_jobs)[:, None]

        data = load(*sources, **options, condense=scores)
        return replace(data, X=data.X[:, :0], schema=Schema(0)), data.X[:, 0]

    def rank(
        self,
        X: Any,
        qid: ArrayLike | None = None,
        k: int | None = None,
        doc_id: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Each query's best `k` rows, with the columns qid, rank, row, doc_id (if any) and score.

        Features without `qid` are one query. Tied rows keep their order.
        """
        if k is not None:
            require_count("k", k)
        if not isinstance(X, RankingData):
            if np.shape(X)[0] == 0:  # a search that found nothing
                names = ["qid", "rank", "row", *["doc_id"] * (doc_id is not None)]
                return pd.DataFrame(columns=names, dtype=int).assign(score=self.predict(X, qid))
            qid = np.zeros(np.shape(X)[0], int) if qid is None else qid
            X = RankingData.from_arrays(X, None, qid, doc_id=doc_id, like=self.schema)
        scores = self.predict(X)
        ranked = X.queries.sorted_by(scores)
        places = ranked.places()
        top = places < (k or len(places))
        rows = ranked.rows[top]
        ids = {} if X.doc_id is None else {"doc_id": X.doc_id[rows]}
        columns = {"qid": X.qid[rows], "rank": places[top] + 1, "row": rows}
        return pd.DataFrame(columns | ids | {"score": scores[rows]})

    def probability(self, score_a: ArrayLike, score_b: ArrayLike) -> Floats:
        """How likely A is to be better than B, in one query, if they are not equally good."""
        if self.training_.probability_scale is None:
            message = "no queries were held out, so probabilities are not calibrated"
            warnings.warn(message, DataWarning, stacklevel=2)
        scale = self.probability_scale_
        return pair_probability(scale * np.asarray(score_a), scale * np.asarray(score_b))

    def evaluate(
        self,
        data: RankingData,
        metrics: str | Iterable[str] | None = None,
        *,
        scores: Floats | None = None,
        convention: str | Conventions | None = None,
        **changes: Any,
    ) -> Evaluation:
        """`gbranknet.evaluate` of this model's scores, by default under its own conventions."""
        if scores is None:
            scores = self.predict(data)
            if (
                self.schema.layout.lower_is_better
                and data.source
                and not data.schema.layout.lower_is_better
            ):
                message = "the model took lower labels as better, and this data does not"
                warnings.warn(f"{message}; load(..., like=model) does", DataWarning, stacklevel=2)
        conventions = Conventions.of(convention or self.conventions_.covering(data.y), **changes)
        return evaluate_data(data, scores, metrics, conventions, self.sigma)

    def features_of(self, X: Any, qid: ArrayLike | None = None) -> Matrix:
        """The matrix that is scored, which is what `booster_.predict` takes."""
        record = self._fitted()
        if isinstance(X, RankingData):
            matrix = X.conformed_to(record.schema).X
        else:
            matrix = record.schema.conform(*as_matrix(X, record.schema))
        if not record.relative:
            return matrix
        if matrix.shape[0] == 0:
            return np.empty((0, len(source_columns(record.schema.width, record.relative))))
        if qid is None and not isinstance(X, RankingData):
            raise DataError("this model has features relative to the query, so it needs qid")
        queries = X.queries if qid is None else Queries.from_ids(qid, matrix.shape[0])
        return with_relative(matrix, queries, record.relative)

    def save(self, path: PathLike) -> None:
        """Write the model's one text file. An earlier file stays whole until the new one is."""
        record = self._fitted()
        write_model(path, self.scorer_.to_text(), record)

    @property
    def schema(self) -> Schema:
        return self._fitted().schema

    @property
    def needs_queries(self) -> bool:
        """Whether a row's score depends on the other rows of its query."""
        return bool(self._fitted().relative)

    @property
    def training_(self) -> Training:
        return self._fitted().training

    @property
    def probability_scale_(self) -> float:
        """What stands for σ in this model's P_ij."""
        fitted = self.training_.probability_scale
        return self.sigma / self.training_.members if fitted is None else fitted

    @property
    def n_trees_(self) -> int:
        return len(getattr(self.scorer_, "trees", ()))

    @property
    def conventions_(self) -> Conventions:
        return self._fitted().conventions

    @property
    def n_features_in_(self) -> int:
        return self.schema.width

    @property
    def feature_names_(self) -> list[str]:
        return self.schema.feature_names

    @property
    def feature_names_in_(self) -> Ids:
        """As in scikit-learn, present only after training on named columns."""
        if self.schema.names is None:
            raise AttributeError("the model was trained on columns without names")
        return np.array(self.schema.names, object)

    def _adopt(self, scorer: Scorer, record: Record) -> Self:
        self.scorer_, self.record_ = scorer, record
        return self

    def _fitted(self) -> Record:
        if not hasattr(self, "record_"):
            raise NotFittedError(f"this {type(self).__name__} is not trained yet; call fit first")
        return self.record_
