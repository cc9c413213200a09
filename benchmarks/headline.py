"""From an SVMlight file to a trained model: the whole process, with its peak memory.

    python benchmarks/headline.py [QUERIES [REPEATS [fixed | stopping [PEER]...]]]

Each model is saved, and scored here on 2,000 new queries. With early stopping the peers hold out a
tenth of the queries, and wait 50 rounds for a gain in NDCG@10.
"""

import sys
from statistics import median

import catboost
import lightgbm as lgb
import numpy as np
import xgboost
from common import THREADS, cache_folder, in_child, print_table, web_like, web_like_file

import gbranknet as gb

OURS = """
import gbranknet as gb
model = gb.GBRankNet(objective={objective!r}, n_rounds=None if STOP else 200).fit(gb.load(PATH))
model.save(OUT)
"""
LIGHTGBM = """
import lightgbm as lgb, numpy as np
from sklearn.datasets import load_svmlight_file
X, y = load_svmlight_file(PATH)  # asking it for the query ids too takes quadratic time
sizes = np.load(SIZES)
params = {{"objective": "lambdarank", "num_leaves": {leaves}, "eval_at": [10], "verbosity": -1}}
train = lgb.Dataset(X, y, group=sizes, params=params)
del X
if STOP:
    cut = sizes[: len(sizes) * 9 // 10].sum()
    train, valid = train.subset(range(cut)), train.subset(range(cut, len(y)))
    booster = lgb.train(params, train, 3000, [valid], callbacks=[lgb.early_stopping(50)])
else:
    booster = lgb.train(params, train, 200)
booster.save_model(OUT)
"""
XGBOOST = """
import numpy as np, xgboost
train, options = xgboost.DMatrix(PATH + "?format=libsvm"), {{}}
if STOP:
    sizes = np.load(SIZES)
    k = len(sizes) * 9 // 10
    rows = np.split(np.arange(train.num_row()), [sizes[:k].sum()])
    train, valid = (train.slice(part, allow_groups=True) for part in rows)
    train.set_group(sizes[:k]), valid.set_group(sizes[k:])
    options = {{"evals": [(valid, "valid")], "early_stopping_rounds": 50, "verbose_eval": False}}
params = {{"objective": "{objective}", "eta": 0.1, "eval_metric": "ndcg@10"}}
booster = xgboost.train(params, train, 3000 if STOP else 200, **options)
(booster[: booster.best_iteration + 1] if STOP else booster).save_model(OUT + ".ubj")
"""
CATBOOST = """
import catboost, numpy as np
train, options = catboost.Pool("libsvm://" + PATH), {}
if STOP:
    sizes = np.load(SIZES)
    rows = np.split(np.arange(train.num_row()), [sizes[: len(sizes) * 9 // 10].sum()])
    train, valid = map(train.slice, rows)
    options = {"eval_set": valid, "early_stopping_rounds": 50}
settings = {"eval_metric": "NDCG:top=10;type=Exp", "verbose": False, "allow_writing_files": False}
model = catboost.CatBoostRanker(iterations=1000 if STOP else 200, **settings)
model.fit(train, **options).save_model(OUT)
"""


def by_lightgbm(path: str, X):
    return lgb.Booster(model_file=path).predict(X)


def by_xgboost(path: str, X):
    """Its reader puts feature 1 in the second column."""
    padded = xgboost.DMatrix(X[:, [0, *range(X.shape[1])]], nthread=THREADS)
    return xgboost.Booster(model_file=f"{path}.ubj").predict(padded)


def by_catboost(path: str, X):
    return catboost.CatBoostRanker().load_model(path).predict(X)


RANKERS = {
    "gbranknet": (OURS.format(objective="ranknet"), by_lightgbm),
    "lambdarank, with our reader and trees": (OURS.format(objective="lambdarank"), by_lightgbm),
    "scikit-learn's reader and lambdarank": (LIGHTGBM.format(leaves=31), by_lightgbm),
    "the same, 255 leaves": (LIGHTGBM.format(leaves=255), by_lightgbm),
    "XGBoost rank:ndcg": (XGBOOST.format(objective="rank:ndcg"), by_xgboost),
    "XGBoost rank:pairwise": (XGBOOST.format(objective="rank:pairwise"), by_xgboost),
    "CatBoost YetiRank": (CATBOOST, by_catboost),
}


def measure(n_queries: int, repeats: int, stop: bool, names: list[str]) -> None:
    path, out, sizes = (
        web_like_file(n_queries),
        cache_folder() / "model",
        cache_folder() / "sizes.npy",
    )
    np.save(sizes, gb.load(path, condense=lambda X, _: X[:, :0].copy()).queries.sizes)
    given = f"PATH, OUT, SIZES, STOP = {str(path)!r}, {str(out)!r}, {str(sizes)!r}, {stop}\n"
    test, runs = web_like(2000, seed=7), {name: [] for name in names}
    for _ in range(repeats):
        for name in names:
            code, score = RANKERS[name]
            run = in_child(given + code)
            runs[name].append(
                run | gb.evaluate(test.y, score(str(out), test.X), test.qid, "ndcg@10")
            )
            print(name, runs[name][-1], file=sys.stderr, flush=True)  # a table can take an hour
    middle = {
        name: {key: median(run[key] for run in own) for key in own[0]} for name, own in runs.items()
    }
    ours = middle["gbranknet"]["seconds"]
    print_table(
        ["Early stopping" if stop else "200 rounds", "Seconds", "Ratio", "Peak GB", "NDCG@10"],
        (
            [
                name,
                f"{m['seconds']:.1f}",
                f"{m['seconds'] / ours:.1f}×",
                f"{m['peak'] / 1e9:.2f}",
                f"{m['ndcg@10']:.4f}",
            ]
            for name, m in middle.items()
        ),
    )


if __name__ == "__main__":
    queries, repeats = map(int, (sys.argv[1:3] + ["2000", "3"][len(sys.argv) - 1 :])[:2])
    chosen = [
        n for n in RANKERS if n == "gbranknet" or any(word in n for word in sys.argv[4:] or [""])
    ]
    for mode in sys.argv[3:4] or ["fixed", "stopping"]:
        measure(queries, repeats, mode == "stopping", chosen)
