"""The peers as their users run them: default trees, stopping early on held-out queries."""

from typing import NamedTuple

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost
from common import THREADS

import gbranknet as gb
from gbranknet.data.searches import searches

ROUNDS = 1000


class Part(NamedTuple):
    """Rows with each query's together. `X` is an array, or a DataFrame with categories."""

    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    sizes: np.ndarray
    position: np.ndarray | None = None


class Job(NamedTuple):
    train: Part
    valid: Part
    seed: int
    patience: int
    threads: int = THREADS


def job_of(data: gb.RankingData, seed: int) -> Job:
    """For a small set: three parts to train on and one to stop on, waiting 100 rounds."""
    group = searches(data)  # as for gbranknet, no search is on both sides
    count = group.max() + 1
    held = np.random.default_rng(seed).choice(count, round(count / 4), replace=False)
    valid = data.queries.expand(np.isin(group, held))
    parts = data.take(~valid).grouped(), data.take(valid).grouped()
    return Job(*(Part(d.X, d.y, d.queries.sizes, d.position) for d in parts), seed, 100)


def lambdarank(job: Job):
    train, valid = (lgb.Dataset(p.X, p.y, group=p.sizes, position=p.position) for p in job[:2])
    params = {"objective": "lambdarank", "eval_at": [10], "verbosity": -1}
    params |= {"seed": job.seed, "num_threads": job.threads}
    stop = lgb.early_stopping(job.patience, verbose=False)
    booster = lgb.train(params, train, ROUNDS, [valid], callbacks=[stop])
    return booster.predict, booster.num_trees()


def xgb(job: Job, objective: str = "rank:ndcg", **params: object):
    train, valid = (
        xgboost.DMatrix(p.X, p.y, group=p.sizes, enable_categorical=True, nthread=job.threads)
        for p in job[:2]
    )
    params = {"objective": objective, "eta": 0.1, "eval_metric": "ndcg@10", **params}
    booster = xgboost.train(
        params | {"seed": job.seed, "nthread": job.threads},
        train,
        ROUNDS,
        evals=[(valid, "valid")],
        early_stopping_rounds=job.patience,
        verbose_eval=False,
    )
    trees = booster.best_iteration + 1
    return booster[:trees].inplace_predict, trees


def cat(job: Job, **params: object):
    def pool(X, y=None, sizes=None) -> catboost.Pool:
        names = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []
        X = X.assign(**{name: X[name].cat.codes for name in names}) if names else X
        groups = None if sizes is None else np.repeat(np.arange(len(sizes)), sizes)
        return catboost.Pool(X, y, cat_features=names, group_id=groups)

    model = catboost.CatBoostRanker(
        loss_function="YetiRank",
        eval_metric="NDCG:top=10;type=Exp",
        random_seed=job.seed,
        thread_count=job.threads,
        verbose=False,
        allow_writing_files=False,
        **params,
    )
    train, valid = (pool(*part[:3]) for part in job[:2])
    model.fit(train, eval_set=valid, early_stopping_rounds=job.patience)
    return lambda X: model.predict(pool(X)), model.tree_count_
