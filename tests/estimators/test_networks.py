"""The same loss under other models: XGBoost, a linear model and a neural network."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gbranknet as gb


def test_the_network_finds_what_a_line_cannot(unseen):
    data = gb.make_ranking(200)
    linear, neural = (
        kind().fit(data).score(unseen) for kind in (gb.LinearRankNet, gb.NeuralRankNet)
    )
    assert 0.65 < linear < neural - 0.02


def test_updating_after_every_pair(data, unseen):
    assert gb.LinearRankNet(update="pair", n_rounds=1).fit(data).score(unseen) > 0.65


def test_scale_missing_values_and_categories(tmp_path):
    rng, qid = np.random.default_rng(0), np.repeat(range(60), 10)
    size, colour = rng.normal(size=600), rng.choice(["red", "blue"], 600)
    missing = rng.random(600) < 0.2
    y = np.where(missing, 2, size) + 2 * (colour == "red")
    X = pd.DataFrame(
        {"size": np.where(missing, np.nan, 1e9 + 1e6 * size), "colour": colour, "flat": 1}
    )
    model = gb.LinearRankNet(learning_rate=0.02).fit(X, y, qid)
    assert model.score(X, y, qid) > 0.97
    assert np.isfinite(
        model.predict(pd.DataFrame({"size": [np.inf], "colour": ["new"], "flat": [7]}))
    )


@pytest.mark.parametrize("kind", ["linear", "neural"])
def test_saving_and_the_command_line(cli, kind):
    cli("fit", reference.SAMPLE, "--model", kind, "--rounds", 3, "-o", "m")
    model, sample = gb.load_model("m"), gb.load(reference.SAMPLE)
    expected = type(model)(n_rounds=3).fit(sample).predict(sample)
    assert_array_equal(model.predict(sample), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(sample), expected)
    assert_allclose(model.predict(sparse.csr_matrix(sample.X)), expected)
    assert "ndcg@10" in cli("eval", "m", reference.SAMPLE).stdout
    assert (
        "unknown"
        in cli("fit", reference.SAMPLE, "--model", kind, "-p", "num_leaves=3", exit_code=2).stderr
    )


def test_xgboost_takes_the_objective(data, unseen):
    by_query = np.arange(60.0)
    matrix = xgboost.DMatrix(data.X, data.y, group=data.queries.sizes, weight=by_query)
    expected = reference.lambdas(
        data.y, data.X[:, 0], data.queries.sizes, weight=data.queries.expand(by_query)
    )
    reference.assert_close(gb.RankNetObjective()(data.X[:, 0], matrix), expected)
    booster = xgboost.train({"eta": 0.1, "max_depth": 4}, matrix, 60, obj=gb.RankNetObjective())
    assert (
        gb.evaluate(unseen.y, booster.predict(xgboost.DMatrix(unseen.X)), unseen.qid)["ndcg@10"]
        > 0.75
    )
