import pickle
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from reference import CLEAN, INPUTS
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gbranknet as gb
from gbranknet.data.splits import hold_out
from gbranknet.training.checks import DataStats
from gbranknet.training.recipe import for_trees


def quick(**params):
    return gb.GBRankNet(**{"n_rounds": 20} | params)


def test_it_ranks_new_queries_far_better_than_any_feature(model, unseen):
    by_feature = [
        gb.evaluate(unseen.y, x, unseen.qid)["ndcg@10"] for x in (*unseen.X.T, *-unseen.X.T)
    ]
    assert model.score(unseen) > max(by_feature) + 0.1


@pytest.mark.parametrize(("fixed", "expected"), [(False, [0.1, 63, 255]), (True, [0.2, 103, 63])])
def test_millions_of_rows_hurry_only_when_the_rounds_are_given(fixed, expected):
    settings = for_trees(DataStats(2_400_000, 2_400_000 * 136, 1_000_000), {}, fixed_rounds=fixed)[
        "params"
    ]
    assert [settings[key] for key in ("learning_rate", "num_leaves", "max_bin")] == expected


def test_a_toy_set_learns():
    y = np.tile([0, 1, 2, 3], 3)
    X, qid = np.c_[y + np.repeat([0, 0.1, 0.2], 4), np.ones(12)], np.repeat(["a", "b", "c"], 4)
    assert gb.GBRankNet().fit(X, y, qid=qid).score(X, y, qid) == pytest.approx(1)


def test_the_held_out_figure_comes_from_whole_unseen_queries(data):
    model = gb.GBRankNet(refit=False, metric="map").fit(data)
    stopping = model.training_.stopping
    assert (stopping.on, stopping.queries, stopping.metric) == ("held-out", 12, "map")
    assert stopping.value == stopping.history[stopping.best_round - 1]
    _, held = hold_out(data.queries, data.usable_queries(), 0.2, seed=0)
    assert model.score(data.take(held)) == pytest.approx(stopping.value)
    # The model does not depend on the labels of those queries, only its length does.
    flipped = data.y.copy()
    flipped[held] = 4 - flipped[held]
    other = gb.GBRankNet(refit=False).fit(replace(data, y=flipped))
    assert_array_equal(*(m.booster_.predict(data.X, num_iteration=1) for m in (model, other)))


@pytest.mark.parametrize("metric", ["ndcg@5", "ranknet_cost"])
def test_stopping_on_validation_data(data, unseen, metric):
    model = gb.GBRankNet(metric=metric, min_rounds=1, patience=10).fit(
        data, valid=(unseen.X, unseen.y, unseen.qid)
    )
    stopping = model.training_.stopping
    assert model.evaluate(unseen, metric)[metric] == pytest.approx(stopping.value)
    assert stopping.value == pytest.approx(
        (min if "cost" in metric else max)(stopping.history), abs=0.01
    )
    assert model.booster_.num_trees() == stopping.best_round < len(stopping.history)


def test_rounds_that_add_no_tree_do_not_shift_the_best_one(data, unseen):
    def mostly_useless(d):
        return np.c_[d.X[:, 0], d.queries.expand(np.arange(60.0))[:, None] * np.ones(5)]

    valid = mostly_useless(unseen), unseen.y, unseen.qid
    model = gb.GBRankNet(feature_fraction=0.2, min_gain_to_split=5)
    model.fit(mostly_useless(data), data.y, data.qid, valid=valid)
    assert model.booster_.num_trees() < model.training_.rounds
    assert model.score(*valid) == pytest.approx(model.training_.stopping.value)


def test_the_seed_decides_the_model_and_threads_do_not(data):
    scores = [
        quick(**p).fit(data).predict(data) for p in ({"n_jobs": 1}, {"n_jobs": 2}, {"seed": 1})
    ]
    assert_array_equal(scores[0], scores[1])
    assert (scores[0] != scores[2]).any()


def test_interleaved_queries_give_the_same_model():
    clean, mixed = gb.load(CLEAN), gb.load(INPUTS / "reordered" / "interleaved.svmlight")
    assert_array_equal(*(gb.GBRankNet().fit(d).predict(clean) for d in (clean, mixed)))


@pytest.mark.parametrize("relabel", [lambda y: y - 2, lambda y: y * 17.5, lambda y: y + 1e12])
def test_any_labels_train(data, unseen, relabel):
    model = gb.GBRankNet(n_rounds=60).fit(data.X, relabel(data.y), data.qid)
    assert gb.evaluate(unseen.y, model.predict(unseen.X), unseen.qid)["ndcg@10"] > 0.75


def test_weights_decide_between_contradicting_queries():
    X, y, qid = np.tile([[0.0], [1.0]], (4, 1)), [0, 1, 0, 1, 0, 1, 1, 0], np.repeat(range(4), 2)

    def gap(**weights):
        return np.diff(quick().fit(X, y, qid, **weights).predict(X[:2]))[0]

    assert gap() > 0
    assert gap(query_weight={0: 1, 1: 1, 2: 1, 3: 9}) < 0
    assert gap(sample_weight=[1, 0, 0, 1, 0, 0, 1, 1]) < 0


def test_wide_sparse_data_trains_as_its_used_columns_do(data):
    columns = np.arange(10) * 20_000
    narrow = sparse.csr_matrix(data.X)
    wide = sparse.csr_matrix((narrow.data, columns[narrow.indices], narrow.indptr))
    model = quick().fit(wide, data.y, data.qid)
    assert_array_equal(model.predict(wide), quick().fit(data).predict(data))
    assert set(np.flatnonzero(model.feature_importances_)) <= set(columns)


def test_frames_are_matched_by_name(data):
    frame = pd.DataFrame(data.X, columns=[f'a "{k}", b:' for k in range(10)])
    model = quick().fit(frame, data.y, data.qid)
    assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(data.X))
    assert list(model.feature_names_in_) == list(frame)
    with pytest.raises(gb.DataError, match='lacks.*a "9"'):
        model.predict(frame.iloc[:, :9])


def test_clone_and_pickle(model, data):
    assert sklearn.clone(quick(num_leaves=4)).get_params() == quick(num_leaves=4).get_params()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(data), model.predict(data))
    with pytest.raises(NotFittedError):
        sklearn.clone(model).predict(data)


def test_pipeline_and_grid_search(data):
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), quick())
        search = GridSearchCV(
            pipeline, {"gbranknet__min_child_samples": [350, 5]}, cv=GroupKFold(3)
        )
        search.fit(data.X, data.y, groups=data.qid, qid=data.qid)
    assert search.best_params_ == {"gbranknet__min_child_samples": 5}
    assert 0.65 < search.best_score_ < 1


@pytest.mark.parametrize(
    "params",
    [
        {"max_leaves": 3},
        {"boosting": "dart"},
        {"data_sample_strategy": "goss", "learning_rate": 0.2},
        {"use_quantized_grad": True},
        {"linear_tree": True},
        {"force_row_wise": True},
        {"monotone_constraints": [1] + [0] * 9},
        {"categorical_feature": ["f3"]},
    ],
    ids=lambda params: next(iter(params)),
)
def test_lightgbm_parameters_pass_through(data, params):
    model = quick(**params).fit(data)
    assert model.score(data) > 0.65
    if "force_row_wise" not in params:
        assert (model.predict(data) != quick().fit(data).predict(data)).any()


def test_lightgbms_name_for_the_rounds(data):
    assert gb.GBRankNet(n_estimators=7).fit(data).booster_.num_trees() == 7


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"num_leafs": 3}, "did you mean 'num_lea"),
        ({"objective": "huber"}, "unknown objective"),
        ({"sigmoid": 2}, "LightGBM's own objectives"),
        ({"bagging_by_query": True}, "corrupts"),
        ({"use_quantized_grad": True, "subsample": 0.5}, "crashes"),
        ({"eta": 0.1, "learning_rate": 0.2}, "set twice"),
        ({"boosting": "rf"}, "custom objective"),
        ({"boosting": "dart"}, "cannot stop early"),
        ({"num_leaves": 1}, "LightGBM refused.*num_leaves"),
        ({"n_rounds": 0}, "n_rounds"),
        ({"holdout": 1}, "holdout"),
        ({"sigma": "big"}, "sigma"),
    ],
)
def test_refused_parameters(data, params, message):
    with pytest.raises(gb.SettingError, match=message):
        gb.GBRankNet(**params).fit(data)


def test_a_model_with_no_split_says_why(data):
    with pytest.raises(gb.DataError, match="no feature differs"):
        quick().fit(np.ones((len(data), 2)), data.y, data.qid)
    with pytest.raises(gb.DataError, match="no feature differs"):
        quick().fit(data.qid[:, None], data.y, data.qid)
    with pytest.raises(gb.DataError, match="too strict.*min_data_in_leaf"):
        quick(min_child_samples=10_000).fit(data)


def test_bad_data(data, model):
    with pytest.raises(gb.DataError, match="qid is needed"):
        quick().fit(data.X, data.y)
    with pytest.raises(gb.DataError, match="qid has 60 values"):
        quick().fit(data.X, data.y, data.queries.sizes)
    with pytest.raises(gb.DataError, match="every query has one row"):
        quick().fit(data.X, data.y, np.arange(len(data)))
    with pytest.raises(gb.DataError, match="takes 10 features, but the data has 9"):
        model.predict(data.X[:, 1:])


def test_the_booster_is_lightgbms(model, data):
    assert isinstance(model.booster_, lgb.Booster)
    assert_array_equal(model.booster_.predict(data.X), model.predict(data.X))


def test_numbered_frame_columns_are_names_too(data):
    frame = pd.DataFrame(data.X)
    model = quick().fit(frame, data.y, data.qid)
    assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(data.X))


def test_an_array_for_a_model_with_categories_is_doubted(data):
    frame = pd.DataFrame({"x": data.X[:, 0], "c": pd.Categorical(data.y + 8)})
    with pytest.warns(gb.DataWarning, match="own codes"):
        quick().fit(frame, data.y, data.qid).predict(frame.to_numpy())


def test_the_labels_of_weightless_rows_change_nothing(data):
    weight = np.arange(len(data)) % 4 > 0
    fits = (
        gb.GBRankNet().fit(data.X, y, data.qid, sample_weight=weight)
        for y in (data.y, np.where(weight, data.y, -9))
    )
    assert_array_equal(*(model.predict(data) for model in fits))


def test_nested_parameters_leave_a_model_that_lightgbm_opens(data):
    model = quick(interaction_constraints=[(0, 1), {2, 3}]).fit(data)
    assert not model.feature_importances_[4:].any()
