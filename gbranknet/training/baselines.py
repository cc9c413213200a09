"""LightGBM's own objectives, trained by gbranknet's procedure, for comparisons."""

from dataclasses import replace
from typing import Any, ClassVar

import lightgbm as lgb
import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.model.forest import Forest
from gbranknet.model.record import Record
from gbranknet.training.growing import Grower
from gbranknet.training.job import Job
from gbranknet.training.recipe import USUAL_L2, Shape
from gbranknet.training.trees import GBRankNet

LARGEST_QUERY = 10_000  # LightGBM's limit for its ranking objectives


class _BuiltInGrower(Grower):
    def teach(self, rows: RankingData, dataset: lgb.Dataset) -> None:
        dataset.set_label(rows.y).set_group(rows.queries.sizes)
        dataset.set_field("weight", None if rows.weight is None else rows.weight.astype(np.float32))
        if rows.position is not None and self.plan.settings[0]["objective"] != "regression":
            dataset.set_position(np.unique(rows.position, return_inverse=True)[1])


class BuiltIn(GBRankNet):
    """With gbranknet's tree settings, so that only the loss differs."""

    objective: ClassVar[str]
    _grower = _BuiltInGrower

    def _train(self, job: Job) -> tuple[Forest, Record]:
        labels = job.data.y
        if job.data.pairs is not None:
            raise job.data.error(f"{self.objective} cannot train on explicit pairs")
        self._gains = {}
        if self.objective != "regression":
            if labels.min() < 0 or (labels % 1).any():
                raise job.data.error(f"{self.objective} needs labels that are whole numbers from 0")
            if labels.max() > self._highest_label():
                raise job.data.error(f"{self.objective} takes labels up to {self._highest_label()}")
            if (largest := job.data.queries.sizes.max()) > LARGEST_QUERY:
                raise job.data.error(
                    f"{self.objective} takes up to {LARGEST_QUERY:,} rows a query, not {largest:,}"
                )
            self._gains = {
                "label_gain": job.record.conventions.gains(np.arange(labels.max() + 1)).tolist()
            }
        return super()._train(job)

    def _highest_label(self) -> int:
        return 10_000 if self.objective == "lambdarank" else 30  # the others take 2^label

    def _tree_settings(self, shape: Shape, chosen: dict[str, Any]) -> dict[str, Any]:
        settings = super()._tree_settings(shape, chosen)
        # The heavy penalty for clicks is in units of our Hessian, and would smother LightGBM's.
        penalty = chosen.get("lambda_l2", min(settings["lambda_l2"], USUAL_L2))
        return settings | self._gains | {"objective": self.objective, "lambda_l2": penalty}


class Lambdarank(BuiltIn):
    objective = "lambdarank"


class RankXendcg(BuiltIn):
    objective = "rank_xendcg"


class Regression(BuiltIn):
    objective = "regression"


class DefaultLambdarank(Lambdarank):
    """As LightGBM's users run it: its own settings, and plain early stopping with no refit."""

    def _highest_label(self) -> int:
        return 30

    def _plan(self, shape: Shape, metric: str, seed: int) -> Any:
        plan = super()._plan(shape, metric, seed)
        return replace(
            plan,
            schedule=replace(plan.schedule, min_rounds=1, patience=100, holdout=0.2, refit=False),
        )

    def _tree_settings(self, shape: Shape, chosen: dict[str, Any]) -> dict[str, Any]:
        # The last two change no tree; they only make the sums repeatable.
        fixed = {"verbosity": -1, "deterministic": True, "force_col_wise": True}
        return {"objective": self.objective, "learning_rate": 0.1, **fixed} | chosen
