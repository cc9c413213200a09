"""The peers as their users run them: own defaults, stopping early on held-out queries."""

import catboost
import lightgbm as lgb
import numpy as np
import xgboost
from common import THREADS

import gbranknet as gb
from gbranknet.data.searches import searches

ROUNDS, PATIENCE = 1000, 100


def split(data: gb.RankingData, seed: int) -> tuple[gb.RankingData, gb.RankingData]:
    """Three parts to train on and one to stop on, each with its queries' rows together."""
    group = searches(data)  # as for gbranknet, no search is on both sides
    count = group.max() + 1
    held = np.random.default_rng(seed).choice(count, round(count / 4), replace=False)
    valid = data.queries.expand(np.isin(group, held))
    train = ~valid
    return data.take(train).grouped(), data.take(valid).grouped()


def lambdarank(data: gb.RankingData, seed: int, **params: object):
    train, valid = (
        lgb.Dataset(d.X, d.y, group=d.queries.sizes, position=d.position) for d in split(data, seed)
    )
    params = {"objective": "lambdarank", "eval_at": [10], "verbosity": -1, "seed": seed, **params}
    stop = lgb.early_stopping(PATIENCE, verbose=False)
    return lgb.train(
        params | {"num_threads": THREADS}, train, ROUNDS, [valid], callbacks=[stop]
    ).predict


def xgb(data: gb.RankingData, seed: int, objective: str, **params: object):
    train, valid = (xgboost.DMatrix(d.X, d.y, group=d.queries.sizes) for d in split(data, seed))
    params = {"objective": objective, "eta": 0.1, "eval_metric": "ndcg@10", "seed": seed, **params}
    booster = xgboost.train(
        params | {"nthread": THREADS},
        train,
        ROUNDS,
        evals=[(valid, "valid")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    return booster[: booster.best_iteration + 1].inplace_predict


def cat(data: gb.RankingData, seed: int, loss: str):
    train, valid = (
        catboost.Pool(d.X, d.y, group_id=d.queries.numbers()) for d in split(data, seed)
    )
    model = catboost.CatBoostRanker(
        loss_function=loss,
        eval_metric="NDCG:top=10;type=Exp",
        random_seed=seed,
        thread_count=THREADS,
        verbose=False,
        allow_writing_files=False,
    )
    return model.fit(train, eval_set=valid, early_stopping_rounds=PATIENCE).predict
