"""Scoring and measuring any model on a cluster."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gbranknet.arrays import Floats, Ids
from gbranknet.data.dataset import RankingData
from gbranknet.data.schema import Schema
from gbranknet.distributed.cluster import wait_for
from gbranknet.distributed.shards import distribute, joined_labels, read_parts
from gbranknet.errors import NoRowsError, SettingError, import_extra
from gbranknet.estimators.ranker import Ranker
from gbranknet.io.inputs import given_options
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.evaluation import Evaluation, split_keywords
from gbranknet.metrics.evaluator import Evaluator
from gbranknet.metrics.names import Metric, choose_metrics


def predict_frame(model: Ranker, frame: Any, **options: Any) -> Any:
    _require_row_by_row(model)
    return frame.map_partitions(
        partial(_score_frame, model, given_options(options)), meta=("score", np.float64)
    )


def predict_on_cluster(
    model: Ranker, files: Any, client: Any, **options: Any
) -> tuple[RankingData, Floats]:
    """`predict_file` on the workers. Only ids and scores reach the client."""
    _require_row_by_row(model)
    workers, futures = zip(
        *read_parts(client, files, partial(_score_file, model, options)), strict=True
    )
    if not (parts := list(filter(None, wait_for(client, list(futures), list(workers))))):
        raise NoRowsError("there are no rows in any part")
    data = RankingData.joined(parts)
    return data, data.X[:, 0]


def evaluate_on_cluster(
    model: Ranker,
    source: Any,
    metrics: str | Iterable[str] | None = None,
    *,
    client: Any = None,
    convention: str | Conventions | None = None,
    **options: Any,
) -> Evaluation:
    """Only each query's figures reach the client. `options` are `load`'s, or conventions."""
    client = client or import_extra("distributed", "dask").default_client()
    changes, options = split_keywords(options)
    if options.get("pairs") is not None:
        raise SettingError("`pairs=` cannot be used on a cluster")
    shards = distribute(client, source, options, model.schema)
    labels = np.array(shards.stats().labels)
    conventions = Conventions.of(
        convention or model.conventions_.covering(labels), **changes
    ).settled(labels)
    chosen = choose_metrics(metrics, conventions, labels)
    values, ids, weights = zip(
        *shards.on_workers(_measure, model, chosen, conventions), strict=True
    )
    by_metric = dict(zip(map(str, chosen), np.concatenate(values, axis=1), strict=True))
    return Evaluation(by_metric, np.concatenate(ids), np.concatenate(weights), conventions)


def _measure(
    parts: list[RankingData],
    schema: Schema,
    model: Ranker,
    metrics: list[Metric],
    conventions: Conventions,
) -> tuple[list[Floats], Ids, Floats]:
    batches = [RankingData.joined(parts)] if model.needs_queries else parts
    evaluator = Evaluator(joined_labels(parts, schema), metrics, conventions, model.sigma)
    scores = np.concatenate([model.predict(batch) for batch in batches])
    return evaluator.per_query(scores), evaluator.queries.ids, evaluator.query_weights


def _score_frame(model: Ranker, options: dict[str, Any], frame: pd.DataFrame) -> pd.Series:
    return pd.Series(model.predict(frame, **options), frame.index, name="score")


def _score_file(model: Ranker, options: dict[str, Any], path: str) -> RankingData:
    data, scores = model.predict_file(path, **options)
    return replace(data, X=scores[:, None])


def _require_row_by_row(model: Ranker) -> None:
    if model.needs_queries:
        raise SettingError("a model of the preset 'best' cannot predict on a cluster")
