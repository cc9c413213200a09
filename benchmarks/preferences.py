"""Clicks, ties, explicit pairs and calibration on the real sets, scored on the true labels.

python benchmarks/preferences.py [poor | fair | labels]...
"""

import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import peers
from common import SUITE, print_table, real_set
from scipy import stats

import gbranknet as gb
from gbranknet.pairs.sampling import sample_pairs

LOG_SIZES = (25_000, 100_000)


def by_three_features(data: gb.RankingData, rng: np.random.Generator) -> np.ndarray:
    return stats.rankdata(data.X[:, rng.choice(data.X.shape[1], 3)], axis=0).sum(axis=1)


def by_a_linear_model(data: gb.RankingData, rng: np.random.Generator) -> np.ndarray:
    tenth = data.take(data.queries.numbers() % 10 == 0)
    return gb.LinearRankNet(n_rounds=1).fit(tenth).predict(data)


def click_log(
    old_ranker, shown: int | None, size: int, data: gb.RankingData, seed: int
) -> gb.RankingData:
    """Sessions on an old ranker's noisy order, where position k is looked at with chance 1/k."""
    rng = np.random.default_rng(seed)
    old, rows, session = old_ranker(data, rng), [], []
    sessions = int(size / data.queries.sizes.clip(max=shown).mean())
    for number, q in enumerate(rng.integers(len(data.queries), size=sessions)):
        members = data.queries.rows[data.queries.span(q)]
        noisy = old[members] + (0.5 * old[members].std() + 1e-9) * rng.normal(size=len(members))
        rows.append(members[np.argsort(-noisy)][:shown])
        session.append(np.full(len(rows[-1]), number))
    log = replace(data.take(np.concatenate(rows)), qid=np.concatenate(session))
    position = log.queries.places()
    appeal = 0.1 + 0.9 * (2**log.y - 1) / (2 ** data.y.max() - 1)
    return replace(log, y=1.0 * (rng.random(len(log)) < appeal / (position + 1)), position=position)


def unplaced(log: gb.RankingData) -> gb.RankingData:
    return replace(log, position=None)


CLICKS = {
    "gbranknet, raw clicks": lambda log: gb.GBRankNet().fit(unplaced(log)).predict,
    "gbranknet, position offsets": lambda log: gb.GBRankNet().fit(log).predict,
    "LightGBM, raw clicks": lambda log: peers.lambdarank(peers.job_of(unplaced(log), 0))[0],
    "LightGBM, `position`": lambda log: peers.lambdarank(peers.job_of(log, 0))[0],
    "XGBoost, `lambdarank_unbiased`": lambda log: peers.xgb(
        peers.job_of(log, 0),
        lambdarank_unbiased=True,
        lambdarank_pair_method="topk",
        lambdarank_num_pair_per_sample=10,
    )[0],
}
LABELS = {
    "The default": lambda data: gb.GBRankNet().fit(data).predict,
    "`--tie-weight 0.5`": lambda data: gb.GBRankNet(tie_weight=0.5).fit(data).predict,
    "One explicit pair for each row, and no labels": lambda data: (
        gb.GBRankNet()
        .fit(replace(data, y=np.nan * data.y, pairs=sample_pairs(data, len(data))))
        .predict
    ),
}


def table(rankers: dict, prepare=lambda data, seed: data) -> None:
    figures = {name: [] for name in rankers}
    for data in map(real_set, SUITE):
        scores = {name: np.zeros(len(data)) for name in rankers}
        for fold, (train, test) in enumerate(gb.query_folds(data.qid, 3)):
            given = prepare(data.take(train), fold)
            for name, fit in rankers.items():
                scores[name][test] = fit(given)(data.X[test])
        for name, own in scores.items():
            figures[name].append(gb.evaluate(data.y, own, data.qid)["ndcg@10"])
    rows = ([name, *(f"{x:.4f}" for x in [*own, np.mean(own)])] for name, own in figures.items())
    print_table(["Trained on", *SUITE, "Mean"], rows)


def calibration(name: str) -> list[str]:
    """The mean gap between P_ij and the favourite's wins, over ten bands of out-of-fold pairs."""
    data = real_set(name)
    result, pairs = gb.cross_validate(data), sample_pairs(data, 10**6)
    scales = np.zeros(len(data))
    for model, rows in zip(result.models, result.folds.test_rows, strict=True):
        scales[rows] = model.probability_scale_
    errors = []
    for gaps in pairs.gaps(result.scores), pairs.gaps(scales * result.scores):
        said, won = gb.pair_probability(np.abs(gaps), 0), (1 + np.sign(gaps)) / 2
        errors.append(
            np.mean([abs(np.mean(said[b] - won[b])) for b in np.array_split(np.argsort(said), 10)])
        )
    return [name, *(f"{error:.3f}" for error in errors)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    wanted = sys.argv[1:] or ["poor", "fair", "labels"]
    for name, *logging in ("poor", by_three_features, None), ("fair", by_a_linear_model, 10):
        for size in LOG_SIZES if name in wanted else ():
            print(f"\n{size:,} rows logged by a {name} ranker")
            table(CLICKS, partial(click_log, *logging, size))
    if "labels" in wanted:
        table(LABELS)
        print_table(["Set", "With σ", "Calibrated"], map(calibration, SUITE))
