"""GBRankNet: RankNet on boosted trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import lightgbm as lgb
import numpy as np
from lightgbm.basic import LightGBMError

from gbranknet.arrays import Floats
from gbranknet.errors import SettingError, require_number, unknown
from gbranknet.jit.threads import thread_count
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.names import Metric
from gbranknet.model.forest import Forest
from gbranknet.model.record import Record
from gbranknet.model.relative import relative_columns, source_columns
from gbranknet.training import parameters, recipe
from gbranknet.training.growing import Grower, Plan
from gbranknet.training.job import Job
from gbranknet.training.procedure import Schedule
from gbranknet.training.ranker import Ranker


class GBRankNet(Ranker):
    """A ranker of LightGBM trees, trained on RankNet's loss.

    By default it holds out whole queries, finds the number of rounds that ranks them best, and
    trains that many on all the data. A setting that is None follows from the data's size.

    Parameters
    ----------
    preset : "default" or "best"
        "best" sums five fold models, and adds features relative to the query. It is slower, and
        `predict` then needs query ids.
    n_rounds : int
        Train exactly this many rounds on all the data, with no early stopping.
    metric : str
        What early stopping and `score` follow: by default ndcg@10, spearman for negative labels,
        and pair_accuracy for explicit pairs.
    min_rounds, patience, max_rounds : int
        Keep at least this many rounds; stop after this many without a gain, or this many in all.
    holdout : float
        The share of the queries to hold out where `fit` gets no validation set.
    refit : bool
        After stopping on held-out queries, train again on all.
    sigma, pair_weight, normalize, tie_weight
        The loss, as in `RankNetObjective`. "none" and 0 give the textbook's.
    clicks : "offsets" or "skip_above"
        With shown positions: learn an offset for each inside the loss, or train only on each click
        over the results skipped above it.
    convention : str or Conventions
    random_state : int
    n_jobs : int
        Threads; by default, every core unless the data is small. The model does not depend on it.
    **lightgbm_params
        Any LightGBM parameter, in any of its spellings.

    Attributes
    ----------
    booster_ : lightgbm.Booster
    training_ : Training
        The rounds, and under `.stopping` the figure that chose them and its history.
    conventions_ : Conventions
    feature_names_ : list of str
    feature_importances_ : array of shape (features,)
        Each feature's share of the total split gain.
    """

    kind = "trees"
    scorer_: Forest
    _grower = Grower

    def __init__(
        self,
        *,
        preset: str = "default",
        n_rounds: int | None = None,
        metric: str | None = None,
        min_rounds: int | None = None,
        patience: int | None = None,
        max_rounds: int = 3000,
        holdout: float | None = None,
        refit: bool | None = None,
        sigma: float = 1.0,
        pair_weight: str = "gain",
        normalize: float = 1.0,
        tie_weight: float = 0.0,
        clicks: str = "offsets",
        convention: str | Conventions | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        **lightgbm_params: Any,
    ) -> None:
        self.preset = preset
        self.n_rounds = n_rounds
        self.metric = metric
        self.min_rounds = min_rounds
        self.patience = patience
        self.max_rounds = max_rounds
        self.holdout = holdout
        self.refit = refit
        self.sigma = sigma
        self.pair_weight = pair_weight
        self.normalize = normalize
        self.tie_weight = tie_weight
        self.clicks = clicks
        self.convention = convention
        self.random_state = random_state
        self.n_jobs = n_jobs
        self._lightgbm_params = lightgbm_params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._lightgbm_params}

    def set_params(self, **params: Any) -> Self:
        own = self._get_param_names()
        others = {name: value for name, value in params.items() if name not in own}
        parameters.checked(others, also_known=own)
        self._lightgbm_params = self._lightgbm_params | others
        super().set_params(**{name: value for name, value in params.items() if name in own})
        return self

    @property
    def booster_(self) -> lgb.Booster:
        self._fitted()
        return self.scorer_.booster

    @property
    def feature_importances_(self) -> Floats:
        sources = source_columns(self.schema.width, self.record_.relative)
        gains = np.bincount(sources, self.booster_.feature_importance("gain"))
        return gains / float(gains.sum())

    @property
    def has_fixed_rounds(self) -> bool:
        return self.n_rounds is not None or "num_iterations" in parameters.checked(
            self._lightgbm_params
        )

    def _train(self, job: Job) -> tuple[Forest, Record]:
        plan = self._plan(recipe.Shape.of(job.data), job.record.metric, job.seed)
        record = replace(
            job.record, training=replace(job.record.training, members=plan.schedule.members)
        )
        if self.preset == "best":
            if by_column := sorted(parameters.BY_COLUMN & plan.chosen.keys()):
                raise SettingError(
                    f"the preset 'best' adds columns, so {by_column[0]} cannot be set"
                )
            record = replace(record, relative=relative_columns(job.data.X, job.data.schema))
        with explaining_lightgbm():
            return self._grower(replace(job, record=record), plan).grow()

    def _plan(self, shape: recipe.Shape, metric: str, seed: int) -> Plan:
        if self.preset not in recipe.PRESET_MEMBERS:
            raise unknown("preset", self.preset, recipe.PRESET_MEMBERS)
        chosen = parameters.checked(self._lightgbm_params, also_known=self._get_param_names())
        # LightGBM's own names for the rounds, the patience, the seed and the threads.
        if self.n_rounds is not None and "num_iterations" in chosen:
            raise SettingError("the number of rounds is set twice")
        n_rounds = chosen.pop("num_iterations", self.n_rounds)
        patience = chosen.pop("early_stopping_round", self.patience)
        seed = chosen.pop("seed", seed)
        threads = chosen.pop("num_threads", self.n_jobs)
        threads = (
            1 if threads is None and shape.values < recipe.WORTH_THREADS else thread_count(threads)
        )
        if str(chosen.get("boosting")).lower() == "dart" and n_rounds is None:
            raise SettingError(
                "dart changes earlier trees, so it cannot stop early; set the rounds"
            )

        settings: dict[str, Any] = self._tree_settings(shape, chosen) | {
            "metric": "None",
            "num_threads": threads,
        }
        require_number("learning_rate", settings["learning_rate"])
        usual = recipe.pace(shape.rows, settings["learning_rate"])
        schedule = Schedule(
            n_rounds,
            usual.min_rounds if self.min_rounds is None else self.min_rounds,
            self.max_rounds,
            usual.patience if patience is None else patience,
            usual.holdout if self.holdout is None else self.holdout,
            usual.refit if self.refit is None else self.refit,
            Metric.parse(metric),
            seed,
            recipe.PRESET_MEMBERS[self.preset],
        )
        members = [settings | {"seed": (seed + k) % 2**31} for k in range(schedule.members)]
        return Plan(members, schedule, chosen, shape.has_few_clicks)

    def _tree_settings(self, shape: recipe.Shape, chosen: dict[str, Any]) -> dict[str, Any]:
        settings = recipe.tree_settings(shape, chosen, self.preset, self.has_fixed_rounds)
        return settings | {"objective": "none"}


@contextmanager
def explaining_lightgbm() -> Iterator[None]:
    try:
        yield
    except LightGBMError as error:
        reason = str(error).partition(" at /")[0].strip()
        raise SettingError(f"LightGBM refused its parameters: {reason}") from None
