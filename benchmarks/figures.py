"""Does a reported figure hold on new data?

python benchmarks/figures.py [dated | clicks]...
"""

import itertools
import sys
import warnings
from dataclasses import replace

import numpy as np
from common import print_table, real_set, table_path
from preferences import by_a_linear_model, by_three_features, click_log

import gbranknet as gb
from gbranknet.metrics.propensity import with_propensity

DATED = ("news", "grocery", "boats")


def on_later_data(name: str) -> list[str]:
    """Train on the first three quarters of the rows in time, and score the rest."""
    data = gb.load(table_path(name))
    is_later = data.time >= np.sort(data.time)[len(data) * 3 // 4]
    past, later, row = data.take(~is_later), data.take(is_later), [name]
    for options in {}, {"time": "none"}:
        model = gb.GBRankNet().fit(past, **options)
        stop = model.training_.stopping
        row.append(f"{stop.value:.4f} ({stop.interval[0]:.4f} to {stop.interval[1]:.4f})")
        row.append(f"{model.score(later):.4f}")
    return row


def by_chance(data: gb.RankingData, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(size=len(data))


def picks(data: gb.RankingData, old_ranker, rows: int, seed: int) -> list[tuple[bool, bool]]:
    """For models whose true NDCG@10 differs by about 0.02: do raw and corrected clicks agree?

    The models blend a good ranker with the old one, which raw clicks favour, and with noise.
    """
    rng = np.random.default_rng(seed)
    old = old_ranker(data, np.random.default_rng(seed))
    good = gb.cross_validate(data, gb.GBRankNet(n_rounds=100), folds=2).scores
    parts = np.array([(x - x.mean()) / x.std() for x in (good, old, rng.normal(size=len(data)))])
    numbered = replace(data, doc_id=np.arange(len(data)))
    log = with_propensity(click_log(old_ranker, None, rows, numbered, seed))
    figures = []
    for scores in rng.dirichlet([1, 1, 0.5], 20) @ parts:
        measured = [(data, scores, None), *((log, scores[log.doc_id], p) for p in ("none", None))]
        figures.append(
            [gb.evaluate(d, s, metrics="ndcg@10", propensity=p)["ndcg@10"] for d, s, p in measured]
        )
    gaps = (np.subtract(a, b) for a, b in itertools.combinations(figures, 2))
    return [tuple(gap[1:] * gap[0] > 0) for gap in gaps if 0.015 <= abs(gap[0]) <= 0.025]


def on_clicks(name: str, old_ranker, rows: int) -> list[str]:
    sets = map(real_set, ("mq2008", "ohsumed", "mslr", "yahoo"))
    right = [
        pair for seed, data in enumerate(sets, 10) for pair in picks(data, old_ranker, rows, seed)
    ]
    return [name, f"{rows:,}", len(right), *(f"{share:.0%}" for share in np.mean(right, axis=0))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    wanted = sys.argv[1:] or ["dated", "clicks"]
    if "dated" in wanted:
        header = ["Set", "Reported, by time", "Later", "Reported, at random", "Later"]
        print_table(header, map(on_later_data, DATED))
    if "clicks" in wanted:
        old = {"Chance": by_chance, "Three features": by_three_features}
        old["A linear model"] = by_a_linear_model
        header = ["Old ranker", "Rows", "Pairs of models", "Raw clicks", "Corrected"]
        print_table(
            header, (on_clicks(n, old[n], rows) for rows in (100_000, 500_000) for n in old)
        )
