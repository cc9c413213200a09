"""DaskRankNet: the same objective, recipe and model file, on a Dask cluster."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.distributed import scoring
from gbranknet.distributed.crew import Crew, on_workers, wait_for
from gbranknet.distributed.learner import Census, Learner, census, sample
from gbranknet.distributed.shards import Shards, distribute
from gbranknet.distributed.trainer import ClusterTrainer
from gbranknet.errors import DataError, SettingError, import_extra
from gbranknet.io.load import load
from gbranknet.metrics.evaluation import Evaluation
from gbranknet.metrics.leaks import likely_leaks
from gbranknet.model.record import Record, Training
from gbranknet.training.growing import Plan
from gbranknet.training.inputs import warn_of_leaks, warn_of_shared_queries, without_weightless_rows
from gbranknet.training.procedure import Procedure, Progress
from gbranknet.training.recipe import Shape
from gbranknet.training.trees import GBRankNet, explaining_lightgbm

_NOT_DISTRIBUTED = (
    "pairs",
    "position",
    "init_model",
    "checkpoint",
    "sample_weight",
    "query_weight",
)
_SAMPLED_ROWS = 50_000


class DaskRankNet(GBRankNet):
    """`GBRankNet` for data that is spread over the workers of the current Dask client.

    It needs the `dask` extra. The trained model is an ordinary one: it saves, loads and scores
    local data as any other. `predict` and `evaluate` also take a Dask DataFrame.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        qid: Any = None,
        *,
        valid: Any = None,
        client: Any = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Self:
        """Learn to rank.

        Parameters
        ----------
        X : Dask DataFrame, or files (a pattern or a list) that every worker can read
            A query may be cut between partitions or scattered over files.
        y, qid : column names, or Dask Series partitioned as X is
            By default the columns with the usual names.
        valid : as X
        **options
            For `load`, such as `weight=` or `categorical=`.
        """
        refused = [name for name in _NOT_DISTRIBUTED if options.pop(name, None) is not None]
        if self.preset != "default" or self.clicks != "offsets":
            refused.append(f"preset={self.preset}" if self.preset != "default" else "clicks")
        if refused:
            raise SettingError(f"{refused[0]} cannot be used on a cluster")
        for source in filter(lambda given: given is not None, (X, valid)):
            files = source if isinstance(source, list | tuple) else [source]
            if not (
                hasattr(source, "to_delayed") or all(isinstance(f, str | PathLike) for f in files)
            ):
                raise SettingError(
                    "a cluster takes a Dask DataFrame or files; GBRankNet takes local data"
                )
        self._plan(Shape(1, 1, 1), "ndcg", 0)  # a wrong setting fails before any data is read
        client = client or import_extra("distributed", "dask").default_client()
        for role, column in [("label", y), ("qid", qid)]:
            if column is not None:
                options[role] = column if isinstance(column, str) else f"__{role}__"
                X = X if isinstance(column, str) else X.assign(**{options[role]: column})

        shards = distribute(client, X, options, None, _load_for_training)
        columns = {k: v for k, v in options.items() if k not in ("label", "qid") or v[:2] != "__"}
        watched = None
        if valid is not None:
            watched = distribute(client, valid, columns, shards.schema, _load_for_training)
            warn_of_shared_queries(np.isin(watched.queries, shards.queries).sum(), "validation")
        with explaining_lightgbm():
            return self._fit(client, shards, watched, progress or (lambda *_: None))

    def predict(self, X: Any, qid: Any = None) -> Any:
        """As `GBRankNet.predict`; for a Dask DataFrame, a lazy Dask Series."""
        return (
            scoring.predict_frame(self, X) if hasattr(X, "to_delayed") else super().predict(X, qid)
        )

    def evaluate(
        self, data: Any, metrics: str | Iterable[str] | None = None, **options: Any
    ) -> Evaluation:
        """As `GBRankNet.evaluate`, on the cluster unless `data` is RankingData."""
        if isinstance(data, RankingData):
            return super().evaluate(data, metrics, **options)
        return scoring.evaluate_on_cluster(self, data, metrics, **options)

    def _fit(self, client: Any, shards: Shards, valid: Shards | None, progress: Progress) -> Self:
        counts: list[Census] = on_workers(client, shards, census)
        valid_counts: list[Census] = on_workers(client, valid, census) if valid else []
        shape, usable = (
            Shape.joined([c.shape for c in counts]),
            sum(c.usable_queries for c in counts),
        )
        if not usable or (valid and not sum(c.usable_queries for c in valid_counts)):
            raise DataError("no query has two different labels, so there are no pairs to rank")
        worker, parts = next(iter(shards.parts.items()))
        warn_of_leaks(client.submit(likely_leaks, parts[0], workers=[worker]).result())
        record = self._outline(
            shards.schema, np.concatenate([c.labels for c in counts + valid_counts]), False
        )
        plan = self._plan(shape, record.metric, self._seed())
        for name in ("linear_tree", "use_quantized_grad", "forcedsplits_filename"):
            if name in plan.chosen:
                raise SettingError(f"{name} cannot be used on a cluster")

        crew = self._hire(client, shards, valid, plan, record, _SAMPLED_ROWS / shape.rows)
        trainer = ClusterTrainer(crew, plan.schedule, usable, valid is not None)
        start = Training(shape.rows, sum(c.queries for c in counts), 0)
        procedure = Procedure(trainer, plan.schedule, start)
        for report in procedure.rounds():
            progress(*report)
        forest = trainer.finish()
        if not len(forest.nodes.feature):
            raise DataError("no tree could split, so every score would be equal")
        return self._adopt(forest, replace(record, training=procedure.training))

    def _hire(
        self,
        client: Any,
        shards: Shards,
        valid: Shards | None,
        plan: Plan,
        record: Record,
        share: float,
    ) -> Crew:
        workers, threads = list(shards.parts), client.nthreads()
        samples = [
            client.submit(sample, parts, share, workers=[w]) for w, parts in shards.parts.items()
        ]
        common = client.submit(RankingData.joined, samples)
        watched: dict[str, list[Any]] = {worker: [] for worker in workers}
        for k, (home, parts) in enumerate(valid.parts.items() if valid else ()):
            watched[home if home in watched else workers[k % len(workers)]] += parts
        loss = self._loss_options(record.conventions)
        futures = [
            client.submit(
                Learner,
                shards.parts[worker],
                watched[worker],
                common,
                shards.schema,
                plan.settings[0] | {"num_threads": self.n_jobs or threads[worker]},
                loss,
                plan.cautious,
                actor=True,
                workers=[worker],
                pure=False,
            )
            for worker in workers
        ]
        actors = wait_for(client, futures, workers)
        for spread in filter(None, (shards, valid)):
            spread.parts.clear()  # only the bins are needed from here on
        return Crew(client, dict(zip(workers, actors, strict=True)))


def _load_for_training(source: Any, **options: Any) -> RankingData:
    return without_weightless_rows(load(source, **options))
