import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference import CLEAN, INPUTS
from scipy import sparse

import gbranknet as gb


def quick(**params):
    return gb.GBRankNet(**{"n_rounds": 20} | params)


def test_it_ranks_new_queries_far_better_than_any_feature(model, unseen):
    by_feature = [
        gb.evaluate(unseen.y, x, unseen.qid)["ndcg@10"] for x in (*unseen.X.T, *-unseen.X.T)
    ]
    assert model.score(unseen) > max(by_feature) + 0.1


def test_a_toy_set_learns():
    y = np.tile([0, 1, 2, 3], 3)
    X, qid = np.c_[y + np.repeat([0, 0.1, 0.2], 4), np.ones(12)], np.repeat(["a", "b", "c"], 4)
    assert gb.GBRankNet().fit(X, y, qid=qid).score(X, y, qid) == pytest.approx(1)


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
