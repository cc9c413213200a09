"""`tune`: a search for better settings, judged on queries that the search never saw."""

import json
import time
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gbranknet.analysis.significance import LEVEL, Difference, paired_difference
from gbranknet.analysis.tables import Displayed, TextTable
from gbranknet.data.dataset import RankingData
from gbranknet.data.searches import searches
from gbranknet.data.splits import hold_out, usable_folds
from gbranknet.errors import (
    DataError,
    DataWarning,
    SettingError,
    import_extra,
    require_count,
    require_number,
)
from gbranknet.io.files import PathLike, check_output, open_output
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.names import Metric
from gbranknet.model.file import plain
from gbranknet.training import parameters, recipe
from gbranknet.training.bins import SharedBins, sharing_bins
from gbranknet.training.inputs import as_data, check_features, teachable
from gbranknet.training.procedure import Progress
from gbranknet.training.trees import GBRankNet

UNSEEN_SHARE = 0.25
FEWEST_QUERIES = 20

# A list is a choice; a pair is a range, on a log scale where it spans a factor of ten or more.
SPACE: dict[str, Any] = {
    "learning_rate": (0.02, 0.2),
    "num_leaves": (4, 255),
    "min_data_in_leaf": (1, 500),
    "lambda_l2": (0.01, 1000.0),
    "feature_fraction": (0.15, 1.0),
    "bagging_fraction": (0.3, 1.0),
    "extra_trees": [True, False],
    "pair_weight": ["gain", "none", "ndcg"],
    "normalize": (0.0, 1.0),
}


@dataclass(repr=False)
class Tuning(Displayed):
    """`settings` are for `GBRankNet(**settings)`. `default` and `tuned` are the metric on unseen
    queries, and `gain` is their paired difference. `trials` has the search's own figures."""

    settings: dict[str, Any]
    metric: str
    default: float
    tuned: float
    gain: Difference
    trials: pd.DataFrame

    def save(self, path: PathLike) -> None:
        """Write the settings as JSON, for `gbranknet fit --config`."""
        with open_output(path) as out:
            out.write(json.dumps(self.settings, indent=2, default=plain) + "\n")

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("metric", "default", "tuned")}
        settings = json.loads(json.dumps(self.settings, default=plain))
        return {
            "settings": settings,
            "trials": len(self.trials),
            **figures,
            "gain": asdict(self.gain),
        }

    def blocks(self) -> list[TextTable | str]:
        gain = self.gain
        rows = [
            [n, f"{v:.4g}" if isinstance(v, float) else str(v)] for n, v in self.settings.items()
        ]
        finding = (
            "no detectable difference"
            if gain.p >= LEVEL
            else "a gain"
            if (gain.difference > 0) == Metric.parse(self.metric).higher_is_better
            else "a loss"
        )
        return [
            TextTable([f"best of {len(self.trials)} trials", "value"], rows),
            f"On {gain.wins + gain.ties + gain.losses:,} queries that the search never saw, "
            f"{self.metric} is {self.tuned:.4f} with these settings and {self.default:.4f} "
            f"without: {finding} "
            f"({gain.difference:+.4f}, 95% interval {gain.low:+.4f} to {gain.high:+.4f}).",
        ]


def tune(
    data: RankingData | tuple[Any, Any, Any],
    model: GBRankNet | None = None,
    *,
    keep: Collection[str] = (),
    trials: int | None = None,
    seconds: float | None = None,
    folds: int = 3,
    study: PathLike | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tuning:
    """Search tree and loss settings with Optuna (the `tune` extra), starting from the defaults.

    A quarter of the queries is set aside. Each trial is cross-validated on the rest, and is
    dropped after any fold on which it trails the median.

    Parameters
    ----------
    model : GBRankNet
        Whatever is changed on it stays fixed, and its `metric` is what the search follows.
    keep : names
        Further settings to leave as they are.
    trials, seconds
        Stop at this many trials in all, or start none after this long. With neither, 50 trials.
    study : path
        A file that keeps the trials, so that the same call goes on from where it stopped.
    """
    optuna = import_extra("optuna", "tune")
    if not isinstance(model, GBRankNet | None):
        raise SettingError("only trees can be tuned")
    if seconds is None:
        require_count("trials", trials := 50 if trials is None else trials)
    else:
        require_number("seconds", seconds)
    search = _Search(
        as_data(data), GBRankNet() if model is None else clone(model), keep, folds, seed
    )
    started = time.monotonic()
    with _quiet(optuna), sharing_bins(SharedBins()):
        history = _open_study(optuna, study, search, seed)
        while True:
            done = history.get_trials(
                False, (optuna.trial.TrialState.COMPLETE, optuna.trial.TrialState.PRUNED)
            )
            if done and progress:
                progress(f"best so far {abs(history.best_value):.4f}", len(done), trials)
            if done and (
                len(done) >= (trials or np.inf) or time.monotonic() - started >= (seconds or np.inf)
            ):
                break
            if not done:
                history.enqueue_trial(search.defaults)
            history.optimize(search.objective, n_trials=1)
        table = pd.DataFrame(
            [{"score": t.value, "state": t.state.name.lower(), **t.params} for t in done]
        )
        return search.judge(history.best_params, table)


class _Search:
    def __init__(
        self, data: RankingData, model: GBRankNet, keep: Collection[str], folds: int, seed: int
    ) -> None:
        taught = teachable(data, model.clicks)
        usable = taught.usable_queries()
        check_features(data)
        if usable.sum() < FEWEST_QUERIES:
            raise data.error(
                f"tuning needs {FEWEST_QUERIES} queries with pairs, not {usable.sum()}"
            )
        usual = GBRankNet().get_params()
        self.fixed = {
            k: v
            for k, v in model.get_params().items()
            if (repr(v) != repr(usual.get(k)) or k in keep) and k != "n_jobs"
        }
        self._model = model.set_params(convention=Conventions.of(model.convention).settled(data.y))
        self._seen, self._unseen = map(data.take, hold_out(*searches(taught), UNSEEN_SHARE, seed))
        splits = usable_folds(self._seen, folds, seed)
        self._folds = [
            (self._seen.take(train).grouped(), self._seen.take(test)) for train, test in splits
        ]

        fixed = {
            *self.fixed,
            *keep,
            *parameters.checked({k: v for k, v in self.fixed.items() if k not in usual}),
        }
        if data.pairs is not None or model.tie_weight or model.clicks == "skip_above":
            fixed.add("pair_weight")
        if "use_quantized_grad" in fixed or "goss" in map(str, self.fixed.values()):
            fixed |= {"bagging_fraction", "feature_fraction"}
        starts = usual | recipe.tree_settings(
            recipe.Shape.of(self._seen), {}, model.preset, model.has_fixed_rounds
        )
        self.defaults = {name: starts[name] for name in SPACE if name not in fixed}
        self.identity = f"{data.fingerprint()} {self.fixed} {folds} {seed}"

    def objective(self, trial: Any) -> float:
        settings = {name: _suggest(trial, name) for name in self.defaults}
        scores = []
        for fold, (train, test) in enumerate(self._folds):
            try:
                scores.append(self._fit(train, settings | {"refit": False}).score(test))
            except DataError:  # limits that leave no split
                if not trial.study.best_trials:
                    raise
                raise import_extra("optuna", "tune").TrialPruned from None
            trial.report(float(np.mean(scores)), fold)
            if fold + 1 < len(self._folds) and trial.should_prune():
                raise import_extra("optuna", "tune").TrialPruned
        return float(np.mean(scores))

    def judge(self, best: dict[str, Any], trials: pd.DataFrame) -> Tuning:
        models = [self._fit(self._seen, settings) for settings in (best, self.defaults)]
        metric = models[0].record_.metric
        tuned, default = (model.evaluate(self._unseen, metric) for model in models)
        gain = paired_difference(
            tuned.values_of(metric),
            default.values_of(metric),
            tuned.weights,
            Metric.parse(metric).higher_is_better,
        )
        return Tuning(self.fixed | best, metric, default[metric], tuned[metric], gain, trials)

    def _fit(self, data: RankingData, settings: dict[str, Any]) -> GBRankNet:
        model: GBRankNet = clone(self._model)
        return model.set_params(**settings).fit(data)


def _suggest(trial: Any, name: str) -> Any:
    if isinstance(SPACE[name], list):
        return trial.suggest_categorical(name, SPACE[name])
    low, high = SPACE[name]
    suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
    return suggest(name, low, high, log=0 < 10 * low <= high)


def _open_study(optuna: Any, path: PathLike | None, search: _Search, seed: int) -> Any:
    storage = None
    if path is not None:
        check_output(path)
        with open(path, "a+b") as file:
            file.seek(0)
            if not b'{"op_code"'.startswith(file.read(10)):
                raise SettingError(f"{path} exists, and is not a study of gbranknet tune")
        storage = optuna.storages.JournalStorage(
            optuna.storages.journal.JournalFileBackend(str(path))
        )
    study = optuna.create_study(
        storage=storage,
        study_name="gbranknet",
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4),
        load_if_exists=True,
    )
    if study.user_attrs.setdefault("identity", search.identity) != search.identity:
        raise SettingError(f"{path} is a study of other data or settings")
    study.set_user_attr("identity", search.identity)
    study.sampler = optuna.samplers.TPESampler(seed=seed + len(study.trials))  # no trial twice
    return study


@contextmanager
def _quiet(optuna: Any) -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # said once already
            yield
    finally:
        optuna.logging.set_verbosity(level)
