"""Ties, explicit pairs and click logs."""

import itertools
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from reference import CLEAN, assert_close, lambdas
from scipy.special import expit

import gbranknet as gb
from gbranknet.loss.ranknet import LossOptions, RankNetLoss
from gbranknet.pairs.sampling import sample_pairs


def all_pairs(data):
    better = (data.qid[:, None] == data.qid) & (data.y[:, None] > data.y)
    return np.argwhere(better)


@pytest.mark.parametrize("kind", ["none", "gain"])
@pytest.mark.parametrize("seed", range(4))
def test_ties_have_the_target_one_half(kind, seed):
    rng = np.random.default_rng(seed)
    labels, scores = np.r_[rng.integers(0, 5, 17), 2, 2, 2.0], rng.normal(size=20)
    weight, query = rng.choice([0, 1, 3.0], 20), np.repeat([0, 1], [17, 3])
    grad, hess = lambdas(labels, scores, [17, 3], 2, kind, weight=weight)
    for i, j in itertools.permutations(range(20), 2):
        if labels[i] == labels[j] and query[i] == query[j]:
            p, w = expit(2 * (scores[i] - scores[j])), 0.7 * np.sqrt(weight[i] * weight[j])
            grad[i] += w * 2 * (p - 0.5)
            hess[i] += w * 4 * p * (1 - p)
    objective = gb.RankNetObjective(2, pair_weight=kind, tie_weight=0.7)
    assert_close(objective(labels, scores, weight, [17, 3]), (grad, hess))


def test_the_labels_pairs_as_a_list_give_the_same_loss(data):
    listed = replace(data, y=np.nan * data.y).with_pairs(all_pairs(data))
    options, scores = LossOptions(sigma=2, normalize=0.75, rescale=True), data.X[:, 0]
    assert_close(RankNetLoss(listed, options)(scores), RankNetLoss(data, options)(scores))
    assert len(sample_pairs(data, 10**6)) == len(listed.pairs)


def test_weights_targets_and_contradictions():
    data = gb.RankingData.from_arrays(np.eye(2), None, ["q", "q"], doc_id=["a", "b"])
    data = data.with_pairs([("q", "a", "b", 3, 0.8), ("q", "b", "a")])
    p = expit(0.5)
    slope = 3 * (p - 0.8) + p
    expected = np.array([slope, -slope]), np.full(2, 4 * p * (1 - p))
    assert_close(RankNetLoss(data, LossOptions())(np.array([0.5, 0])), expected)


def test_training_on_pairs_alone(data, unseen):
    model = gb.GBRankNet().fit(data.X, qid=data.qid, pairs=all_pairs(data)[::3])
    assert (model.training_.stopping.metric, model.training_.stopping.on) == (
        "pair_accuracy",
        "held-out",
    )
    assert model.evaluate(unseen)["ndcg@10"] > 0.75
    on_pairs = model.evaluate(unseen.with_pairs(all_pairs(unseen)), "pair_accuracy,ranknet_cost")
    assert on_pairs == pytest.approx(model.evaluate(unseen, "pair_accuracy,ranknet_cost"))


def test_pairs_from_a_file(cli, file):
    clean = gb.load(CLEAN)
    winner, loser = all_pairs(clean).T
    table = pd.DataFrame(
        {"QID": clean.qid[winner], "winner": clean.doc_id[winner], "loser": clean.doc_id[loser]}
    )
    unlabelled = file("".join(line[2:] for line in CLEAN.read_text().splitlines(True)))
    cli("fit", unlabelled, "--pairs", file(table.to_csv(index=False), "pairs.csv"), "-o", "m")
    assert gb.load_model("m").evaluate(clean)["ndcg@10"] > 0.99
    assert "pair_accuracy" in cli("eval", "m", unlabelled, "--pairs", "pairs.csv").stdout


def test_pairs_in_row_groups_and_in_several_files(tmp_path):
    clean = gb.load(CLEAN)
    winner, loser = all_pairs(clean).T
    ids = {"qid": clean.qid[winner], "winner": clean.doc_id[winner], "loser": clean.doc_id[loser]}
    table = pd.DataFrame(ids).assign(weight=np.arange(len(winner)) + 1)
    table.to_parquet(tmp_path / "groups.parquet", row_group_size=7)
    (folder := tmp_path / "parts.parquet").mkdir()
    for k, part in enumerate([table[:0], table[:9], table[9:]]):
        part.to_parquet(folder / f"{k}.parquet", index=False)
        part.to_csv(tmp_path / f"{k}.csv", index=False)
    for source in tmp_path / "groups.parquet", folder, tmp_path / "*.csv":
        pairs = gb.load(CLEAN, pairs=source).pairs
        np.testing.assert_array_equal(
            [pairs.winner, pairs.loser, pairs.weight], [winner, loser, table.weight]
        )
    table[:2].assign(weight=1, loser=[ids["loser"][0], "nobody"]).to_parquet(folder / "3.parquet")
    with pytest.raises(gb.DataError, match=r"3\.parquet, row 2.*no document 'nobody'"):
        gb.load(CLEAN, pairs=folder)
    table.drop(columns="weight").to_parquet(folder / "3.parquet")
    with pytest.raises(gb.DataError, match=r"3\.parquet: its columns differ"):
        gb.load(CLEAN, pairs=folder)
    with pytest.raises(gb.DataError, match=r"0\.csv: there are no pairs"):
        gb.load(CLEAN, pairs=tmp_path / "0.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("31,d31-0,nobody,1", "has no document 'nobody'"),
        ("31,d31-0,d4-0,1", "cannot cross queries"),
        ("31,d31-0,d31-0,1", "the same document"),
        ("31,d31-0,d31-1,1.5", "from 0 to 1"),
        ("31,d31-0,d31-1,most", "'most' is not a number"),
    ],
)
def test_bad_pairs(file, row, message):
    with pytest.raises(gb.DataError, match=f"pairs.csv, line 3.*{message}"):
        gb.load(
            CLEAN, pairs=file(f"query,winner,loser,target\n31,d31-1,d31-0,\n{row}\n", "pairs.csv")
        )


def test_row_pairs_across_queries(data):
    with pytest.raises(gb.DataError, match="pair 1: its documents are in different queries"):
        data.with_pairs([(0, len(data) - 1)])


@pytest.fixture(scope="module")
def log():
    """Results shown in the order of a weak feature, and looked at less the lower they are."""
    truth, rng = gb.make_ranking(1500, 10, 6, random_state=3), np.random.default_rng(0)
    position = truth.queries.ranks(truth.X[:, -2] + rng.normal(size=len(truth)))
    clicked = rng.random(len(truth)) < (0.1 + 0.9 * truth.y / 4) / position
    return replace(truth, y=clicked * 1.0), position


@pytest.mark.parametrize("estimator", [gb.GBRankNet, gb.NeuralRankNet])
def test_offsets_beat_raw_clicks(log, estimator):
    (clicks, position), new = log, gb.make_ranking(500, 10, 6, random_state=4)
    model = estimator(n_rounds=100 if estimator is gb.GBRankNet else 10)
    raw = gb.evaluate(new.y, model.fit(clicks).predict(new), new.qid)["ndcg@10"]
    model.fit(clicks, position=position)
    assert gb.evaluate(new.y, model.predict(new), new.qid)["ndcg@10"] > raw + 0.02
    offsets = dict(model.training_.position_offsets)
    assert offsets[1] == 0 > offsets[3] > offsets[9]
    assert model.n_features_in_ == 6


def test_labels_beside_explicit_pairs_change_nothing(data):
    paired = data.with_pairs(sample_pairs(data, 2000))
    models = [gb.GBRankNet(n_rounds=5).fit(replace(paired, y=y)) for y in (data.y, 0 * data.y)]
    assert models[0].predict(data).tolist() == models[1].predict(data).tolist()


def test_the_objective_reads_lightgbms_positions(log):
    clicks, position = log

    def gradients(**fields):
        dataset = lgb.Dataset(
            clicks.X, clicks.y, group=clicks.queries.sizes, params={"verbose": -1}, **fields
        )
        objective = gb.RankNetObjective()
        return [objective(np.zeros(len(clicks)), dataset)[0] for _ in range(400)][-1]

    top = position == 1
    assert abs(gradients(position=position)[top].sum()) < 0.01 * abs(gradients()[top].sum())
