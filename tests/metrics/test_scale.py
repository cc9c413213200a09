"""Each mean has an interval and a random order's figure; and places are measured by the winner."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from reference import CLEAN, SAMPLE
from scipy import stats

import gbranknet as gb
from gbranknet.metrics.intervals import t_test

ALL = "ndcg@2,err,map,mrr,precision@2,pair_accuracy,spearman"


@pytest.mark.parametrize("convention", ["default", "lightgbm"])
def test_a_random_order_scores_the_mean_over_all_orders(convention):
    y, qid = [2, 0, 1, 0], [1] * 4
    each = [
        gb.evaluate(y, s, qid, ALL, convention=convention) for s in itertools.permutations(range(4))
    ]
    assert each[0].random == pytest.approx(pd.DataFrame(each).mean().to_dict())


def test_the_interval_is_students(data):
    result = pickle.loads(pickle.dumps(gb.evaluate(data, data.X[:, 0])))
    expected = stats.ttest_1samp(result.per_query["map"].dropna(), 0).confidence_interval()
    assert result.intervals["map"] == pytest.approx(tuple(expected))
    assert gb.evaluate([0, 1], [0, 1], [1, 1]).intervals["mrr"] == (0, 1)


def test_intervals_cover_the_truth_with_weights_and_clusters():
    rng, clusters = np.random.default_rng(0), np.arange(300) % 30
    covered = []
    for _ in range(1000):
        values, weights = rng.normal(size=300) + rng.normal(size=30)[clusters], rng.random(300)
        covered.append(
            [
                t_test(values, weights, c)[0] > abs(np.average(values, weights=weights))
                for c in (None, clusters)
            ]
        )
    alone, clustered = np.mean(covered, axis=0)
    assert alone < 0.8 < 0.93 < clustered < 0.97


def test_every_command_prints_the_scale(cli):
    for command in (
        ("fit", "-o", "m"),
        ("cv", "--folds", 2),
        ("compare", "--folds", 2),
        ("tune", "--trials", 1),
    ):
        printed = cli(command[0], SAMPLE, *command[1:]).stdout
        assert ("95% interval" in printed, "random order" in printed) == (True, True)
    result = json.loads(cli("eval", "m", SAMPLE, "--json").stdout)
    low, high = result["intervals"]["map"]
    assert result["random"]["map"] < low < result["metrics"]["map"] < high


def test_what_cannot_be_measured(cli, file):
    cli("fit", CLEAN, "-o", "m")
    judgments = file("1 qid:1 # a\n0 qid:1 # b\n")
    for command in "eval", "predict":
        assert "there are no features" in cli(command, "m", judgments, exit_code=1).stderr
    qrels = file("31 0 other 1\n", "qrels")
    assert "no document in common" in cli("eval", "m", CLEAN, "--qrels", qrels, exit_code=1).stderr


def races(sizes):
    place = np.concatenate([np.arange(1, size + 1) for size in sizes])
    frame = pd.DataFrame({"qid": np.repeat(range(len(sizes)), sizes), "label": place})
    return frame.assign(x=np.random.default_rng(0).normal(size=len(place)))


def test_gains_do_not_depend_on_the_field_and_ties_share_a_place():
    frame = races([3, 14]).assign(label=lambda f: 60 + f["label"].replace(3, 2) / 10)
    y = gb.load(frame, lower_is_better=True).y
    assert y[:3].tolist() == y[3:6].tolist() == [1, 0.5, 0.5]
    assert y[6] == 0.25


def test_the_winner_is_the_relevant_one():
    frame, scores = (
        races([5, 12]),
        np.r_[-np.array([3, 1, 2, 4, 5]), -np.array([2, 1, 12, *range(3, 12)])],
    )

    def measure(**k):
        return gb.evaluate(frame, scores, metrics="mrr,precision@3", lower_is_better=True, **k)

    assert measure() == pytest.approx({"mrr": (1 / 3 + 1 / 2) / 2, "precision@3": 1 / 3})
    assert measure(relevant_places=3) == pytest.approx({"mrr": 1, "precision@3": 5 / 6})


def test_random_places_show_no_skill(cli):
    frame = races([10] * 300)
    frame[:1500].to_csv("past.csv", index=False)
    frame[1500:].to_csv("next.csv", index=False)
    assert "relevant in the top 1" in cli("fit", "past.csv", "--lower-is-better", "-o", "m").stdout
    for options, chance in ([], 0.2929), (["--relevant-places", 3], 0.5359):
        result = json.loads(cli("eval", "m", "next.csv", "--json", *options).stdout)
        assert result["random"]["mrr"] == pytest.approx(chance, abs=1e-4)
        low, high = result["intervals"]["mrr"]
        assert (low + high) / 2 == pytest.approx(chance, abs=0.75 * (high - low))  # 3 errors
