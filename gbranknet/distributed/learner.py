"""The learner that forwards the loop's calls to a cluster's workers."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlparse

import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.distributed.cluster import wait_for
from gbranknet.distributed.shards import Shards, hashes_of
from gbranknet.distributed.worker import WorkerLearner, sample_of
from gbranknet.metrics.evaluation import Evaluation
from gbranknet.metrics.evaluator import Evaluator, defined
from gbranknet.model.calibration import fit_scale
from gbranknet.training.config import Config
from gbranknet.training.learner import Boosting, Result, Split

_SAMPLED_ROWS = 50_000


class ClusterLearner(Boosting):
    """`rows` are the training data's outline, and `split` is of them.

    A round is one call to each worker, so `mark_best` travels with whichever call comes next.
    """

    def __init__(
        self,
        shards: Shards,
        valid: Shards | None,
        rows: RankingData,
        split: Split,
        config: Config,
        n_jobs: int | None,
    ) -> None:
        self._client, self._workers = client, workers = shards.client, list(shards.parts)
        self._config, self._is_best = config, False
        self._gap = None if valid else rows.gap
        self.validation_queries = len(
            valid.queries if valid else split.valid.queries if split.valid else ()
        )
        sides = None
        if split.valid and split.train is not None:
            sides = hashes_of(rows.take(split.train)), hashes_of(split.valid)
        share, threads = _SAMPLED_ROWS / len(rows), client.nthreads()
        samples = [client.submit(sample_of, p, share, workers=[w]) for w, p in shards.parts.items()]
        sample = client.submit(RankingData.joined, samples)
        valid_parts: dict[str, list[Any]] = {worker: [] for worker in workers}
        for k, (home, parts) in enumerate(valid.parts.items() if valid else ()):
            valid_parts[home if home in valid_parts else workers[k % len(workers)]] += parts
        futures = []
        for worker, parts in shards.parts.items():
            own = config if n_jobs else replace(config, threads=threads[worker])
            arguments = parts, valid_parts[worker], sample, shards.schema, own, sides
            futures.append(
                client.submit(WorkerLearner, *arguments, actor=True, workers=[worker], pure=False)
            )
        self._actors = wait_for(client, futures, workers)
        for spread in filter(None, (shards, valid)):
            spread.parts.clear()  # only the bins are needed from here on

    def start(self, validate: bool) -> None:
        self._is_best = False
        self._join(validate, widen=False)

    def widen(self) -> None:
        self._send_best()
        self._join(validate=False, widen=True)

    def step(self, pace: float = 1.0) -> None:
        self._sums, self._is_best = np.sum(self._call("advance", self._is_best, pace), 0), False

    def validation_score(self) -> float:
        total, weight, _ = self._sums
        return defined(self._config.metric, float(total / weight) if weight else np.nan)

    def validation_gain(self) -> float:
        return float(self._sums[2])

    def variation(self) -> float:
        return float(sum(self._call("variation")))

    def mark_best(self) -> None:
        self._is_best = True

    def assess(self) -> tuple[Evaluation, float]:
        self._send_best()
        rows, config = (
            RankingData.joined(list(filter(None, self._call("validation_rows")))),
            self._config,
        )
        rows, scores = rows.without_features().with_columns(gap=self._gap), rows.X[:, 0]
        evaluator = Evaluator(rows, [config.metric], config.conventions, config.sigma)
        return Evaluation(evaluator, scores), fit_scale(rows, scores)

    def result(self) -> Result:
        self._send_best()
        result: Result = wait_for(self._client, [self._actors[0].result()], self._workers)[0]
        self._call("leave")
        return result

    def _join(self, validate: bool, widen: bool) -> None:
        networks = zip(self._actors, self._networks(), strict=True)
        joining = [actor.join(validate, widen, network) for actor, network in networks]
        rows, hessians = zip(*wait_for(self._client, joining, self._workers), strict=True)
        self._call("scale_loss", sum(rows) / (sum(hessians) or 1))  # one scale everywhere

    def _networks(self) -> list[dict[str, Any]]:
        """Each worker's parameters for LightGBM's data-parallel learner."""
        if len(self._workers) == 1:
            return [{}]
        ports = self._call("reserve_port")
        hosts = (urlparse(worker).hostname for worker in self._workers)
        machines = ",".join(f"{host}:{port}" for host, port in zip(hosts, ports, strict=True))
        shared = {"tree_learner": "data", "machines": machines, "num_machines": len(ports)}
        return [shared | {"local_listen_port": port} for port in ports]

    def _send_best(self) -> None:
        if self._is_best:
            self._call("mark_best")
        self._is_best = False

    def _call(self, method: str, *arguments: Any) -> list[Any]:
        futures = [getattr(actor, method)(*arguments) for actor in self._actors]
        return wait_for(self._client, futures, self._workers)
