"""A baseline is what its name says, and stays so in its file."""

from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from reference import ROOT

import gbranknet as gb
from gbranknet.analysis.rankers import NAMED

TREE_SETTINGS = (
    "learning_rate num_leaves min_data_in_leaf lambda_l2 max_bin extra_trees feature_fraction "
    "force_col_wise deterministic seed"
).split()


def test_the_baselines_are_lightgbms_own(data):
    theirs = lgb.LGBMRanker(n_estimators=20, verbose=-1, random_state=0).fit(
        data.X, data.y, group=data.queries.sizes
    )
    ours = gb.GBRankNet(objective="lambdarank", preset="lightgbm", n_rounds=20).fit(data)
    np.testing.assert_allclose(ours.predict(data), theirs.booster_.predict(data.X))


@pytest.fixture(scope="module")
def clicks():
    data = gb.make_ranking(200)
    return replace(data, y=1.0 * (data.y == 4))


def named(name, **params):
    return NAMED[name][0](**params)


def test_the_textbook_loss_is_the_plain_objective(clicks):
    model = named("ranknet", n_rounds=30, max_bin=63, extra_trees=False).fit(clicks)
    params = {name: model.booster_.params[name] for name in TREE_SETTINGS} | {"verbose": -1}
    plain = lgb.train(
        params | {"objective": gb.RankNetObjective(rescale=True)},
        lgb.Dataset(clicks.X, clicks.y, group=clicks.queries.sizes),
        30,
    )
    assert_array_equal(model.predict(clicks), plain.predict(clicks.X))


@pytest.mark.parametrize("name", ["lambdarank", "rank_xendcg", "regression"])
def test_only_the_loss_differs(clicks, name):
    ours, theirs = (named(n, n_rounds=3).fit(clicks).booster_.params for n in ("gbranknet", name))
    assert {key for key in theirs if ours.get(key) != theirs[key]} - {"label_gain"} == {"objective"}


@pytest.mark.parametrize("name", NAMED)
def test_a_saved_ranker_trains_again_as_it_did(data, name, tmp_path):
    model = named(name, n_rounds=4).fit(data)
    model.save(tmp_path / "m")
    again = sklearn.clone(gb.load_model(tmp_path / "m")).fit(data)
    assert repr(again) == repr(model)
    assert_array_equal(again.predict(data), model.predict(data))


def test_a_file_whose_record_names_no_objective():
    assert gb.load_model(ROOT / "tests/models/format-1-regression.txt").objective == "regression"
    assert gb.load_model(ROOT / "tests/models/format-1-trees.txt").objective == "ranknet"


def test_a_baseline_cannot_be_continued(model, data):
    with pytest.raises(gb.SettingError, match="RankNet's loss can be continued"):
        named("regression").fit(data, init_model=model)
