"""The objective, one boosting round and the reader, each beside its peers."""

import time
import warnings
from statistics import median

import lightgbm as lgb
import numpy as np
import xgboost
from common import THREADS, duration, in_child, print_table, race, web_like, web_like_file
from sklearn.datasets import load_svmlight_file

import gbranknet as gb
from gbranknet.training.checks import DataStats
from gbranknet.training.recipe import for_trees


def numpy_loop(scores: np.ndarray, data: gb.RankingData) -> tuple[np.ndarray, np.ndarray]:
    grad, hess = np.empty(len(data)), np.empty(len(data))
    for start, stop in zip(data.queries.bounds, data.queries.bounds[1:], strict=False):
        y, s = data.y[start:stop], scores[start:stop]
        wrong = 1 / (1 + np.exp(s[:, None] - s))
        pull = wrong * (y[:, None] > y)
        curve = pull * (1 - wrong)
        grad[start:stop], hess[start:stop] = pull.sum(0) - pull.sum(1), curve.sum(0) + curve.sum(1)
    return grad, hess


def objective(data: gb.RankingData) -> None:
    dataset = lgb.Dataset(data.X[:, :1], data.y, group=data.queries.sizes, params={"verbose": -1})
    scores, ours = np.random.default_rng(0).normal(size=len(data)), gb.RankNetObjective()
    np.testing.assert_allclose(ours(scores, dataset), numpy_loop(scores, data), atol=1e-3)
    times = race(
        {"ours": lambda: ours(scores, dataset), "loop": lambda: numpy_loop(scores, data)}, 15
    )
    row = duration(times["ours"]), duration(times["loop"]), f"{times['loop'] / times['ours']:.0f}×"
    print_table(["Objective", "NumPy loop over queries", "Ratio"], [row])


def one_round(data: gb.RankingData, trees: dict, pair_weight: str) -> list[str]:
    params = {**trees, "verbosity": -1, "num_threads": THREADS, "metric": "None"}
    dataset = lgb.Dataset(data.X, data.y, group=data.queries.sizes, params=params)
    theirs = lgb.Booster({**params, "objective": "lambdarank"}, dataset)
    ours = lgb.Booster({**params, "objective": "none"}, dataset)
    loss, inside = gb.RankNetObjective(pair_weight=pair_weight, rescale=True), []

    def timed(scores: np.ndarray, dataset: lgb.Dataset) -> tuple:
        started = time.perf_counter()
        gradients = loss(scores, dataset)
        inside.append(time.perf_counter() - started)
        return gradients

    times = race({"ours": lambda: ours.update(fobj=timed), "theirs": theirs.update}, 100)
    share, ratio = median(inside) / times["ours"], times["theirs"] / times["ours"]
    return [*map(duration, times.values()), f"{ratio:.2f}×", f"{share:.1%}"]


def reader() -> None:
    path = str(web_like_file())
    times = race(
        {
            "gbranknet": lambda: gb.load(path),
            "XGBoost": lambda: xgboost.DMatrix(
                f"{path}?format=libsvm", nthread=THREADS, silent=True
            ),
            # Asking it for the query ids too would make it slower still.
            "scikit-learn": lambda: load_svmlight_file(path),
        },
        3,
    )
    rows = [(name, duration(t), f"{t / times['gbranknet']:.1f}×") for name, t in times.items()]
    print_table(["Reader", "Time", "Ratio"], rows)
    warm = "import gbranknet as gb; gb.load('data/sample.svmlight')\n"
    loaded = in_child(f"{warm}result['matrix'] = gb.load({path!r}).X.nbytes")
    added = loaded["peak"] - in_child(warm)["peak"]
    print(f"\nPeak memory: {added / loaded['matrix']:.2f}× the matrix")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    web = web_like()
    print(web.summary())
    objective(web)
    settings = {
        "LightGBM's defaults": {},
        "gbranknet's": for_trees(DataStats.of(web), {})["params"],
    }
    print_table(
        ["Trees", "Pair weight", "RankNet", "lambdarank", "Ratio", "Objective's share"],
        (
            [name, weight, *one_round(web, trees, weight)]
            for name, trees in settings.items()
            for weight in ("none", "ndcg")
        ),
    )
    reader()
