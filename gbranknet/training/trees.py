"""The learner of boosted trees: one LightGBM booster, a round at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import lightgbm as lgb
from lightgbm.basic import LightGBMError

from gbranknet.arrays import Floats
from gbranknet.data.dataset import RankingData
from gbranknet.errors import SettingError
from gbranknet.model.forest import Forest
from gbranknet.model.thresholds import fit_for_float32
from gbranknet.training.baselines import baseline_booster
from gbranknet.training.bins import Bins, subset, without_categories
from gbranknet.training.checkpoints import COLD, WarmStart
from gbranknet.training.config import Config
from gbranknet.training.learner import LocalLearner, Result, Split


class TreeLearner(LocalLearner):
    """`member` is its number in an ensemble, which shifts its seed."""

    def __init__(
        self,
        data: RankingData,
        split: Split,
        config: Config,
        bins: Bins,
        member: int = 0,
        warm_start: WarmStart = COLD,
    ) -> None:
        super().__init__(split.valid, config)
        self.data, self.split, self.bins, self.dataset = data, split, bins, bins.dataset
        self.params = without_categories(config.lightgbm_params(member))
        self._warm_start = warm_start
        self._unfinished = warm_start.unfinished[member] if warm_start.unfinished else []

    def start(self, validate: bool) -> None:
        rows, objective = self.split.train if validate else None, self.config.objective
        data = self.data if rows is None else self.data.without_features(rows)
        dataset = self.dataset if rows is None else subset(self.dataset, rows)
        # A checkpoint's trees belong to the stage that was interrupted. A refit starts anew.
        self._resumed, self._unfinished, self._best_trees = self._unfinished, [], 0
        params = self.params | {"seed": (self.params["seed"] + len(self._resumed)) % 2**31}
        if isinstance(objective, str):
            self.objective = None
            self.booster = baseline_booster(params, dataset, data)
        else:
            self.objective = objective.bind(data, self.config.threads)
            self.offsets = self.objective.offsets
            self.booster = lgb.Booster(params, dataset)
        if validate and self.valid:
            self.booster.add_valid(self.valid_set, "valid")

        self._init_score: Floats | None = None
        self._valid_init_score: Floats | float = 0.0
        if earlier := self._warm_start.with_trees(self._resumed):
            scores, held_out = earlier.score(self.data.X), self.split.held_out
            self._init_score = scores if rows is None else scores[rows]
            if validate and self.valid:
                own = earlier.score(self.valid.X) if held_out is None else scores[held_out]
                self._valid_init_score = own
        if self._resumed and self.offsets and (saved := self._warm_start.position_offsets):
            self.offsets.restore(saved)

    def step(self) -> None:
        self.booster.update(fobj=self._gradients if self.objective else None)

    def predict_validation(self) -> Floats:
        seen: list[Floats] = []

        def look(scores: Any, dataset: lgb.Dataset) -> list[Any]:
            seen.append(scores + self._valid_init_score)
            return []

        self.booster.eval_valid(look)  # the one public way to LightGBM's running scores
        return seen[0]

    def mark_best(self) -> None:
        super().mark_best()
        self._best_trees = self.booster.num_trees()  # a round that finds no split adds no tree

    def forest(self) -> Forest:
        bins = self.bins
        new = Forest.from_booster(self.booster, self._best_trees, bins.schema, bins.columns)
        trees = [*self._warm_start.initial, *self._resumed, *new.trees]
        return fit_for_float32(new.with_trees(trees), bins.X)

    def result(self) -> Result:
        offsets = self.offsets.table() if self.offsets else None
        return Result(self.forest(), offsets, (len(self._resumed) + self._best_trees,))

    @cached_property
    def valid_set(self) -> lgb.Dataset:
        assert self.valid is not None
        held_out = self.split.held_out
        return self.bins.of([self.valid.X]) if held_out is None else subset(self.dataset, held_out)

    def _gradients(self, scores: Any, dataset: lgb.Dataset) -> Any:
        assert self.objective is not None
        return self.objective(scores if self._init_score is None else scores + self._init_score)


@contextmanager
def explaining_lightgbm() -> Iterator[None]:
    try:
        yield
    except LightGBMError as error:
        reason = str(error).partition(" at /")[0].strip()
        raise SettingError(f"LightGBM refused its parameters: {reason}") from None
