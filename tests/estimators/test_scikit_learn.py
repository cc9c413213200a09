import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gbranknet as gb


def quick(**params):
    return gb.GBRankNet(**{"n_rounds": 20} | params)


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


class OneQuery:
    """scikit-learn's checks give no query ids, and a ranker refuses to guess them."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, self._qid(X), sample_weight=sample_weight)

    def score(self, X, y):
        return super().score(X, y, self._qid(X))

    def _qid(self, X):
        return np.zeros((X if hasattr(X, "shape") else np.asarray(X)).shape[0], int)


class Trees(OneQuery, gb.GBRankNet):
    pass


class Linear(OneQuery, gb.LinearRankNet):
    pass


class Neural(OneQuery, gb.NeuralRankNet):
    pass


REPEATS = "a pair weighs the geometric mean of its rows' weights, so a weight of 2 is no second row"
WORDING = "it is refused, in the words of ranking: see test_what_the_excepted_checks_are_about"
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": REPEATS,
    "check_sample_weight_equivalence_on_sparse_data": REPEATS,
    "check_dtype_object": "features that are no numbers are a ValueError, as all our errors are",
    "check_n_features_in_after_fitting": WORDING,
    "check_estimators_empty_data_messages": WORDING,
    "check_fit2d_1sample": WORDING,
}


@pytest.mark.filterwarnings("ignore::gbranknet.DataWarning")
@parametrize_with_checks(
    [Trees(n_rounds=5), Linear(n_rounds=2), Neural(n_rounds=2, hidden=4)],
    expected_failed_checks=lambda estimator: EXCEPTIONS,
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [Trees, Linear, Neural])
def test_what_the_excepted_checks_are_about(kind, data):
    X, y = data.X[:40], data.y[:40]
    for bad, message in [
        (np.empty((40, 0)), "no features"),
        (X[:1], "one row"),
        (np.full((40, 2), {}), "must be numbers"),
    ]:
        with pytest.raises(gb.DataError, match=message):
            kind(n_rounds=1).fit(bad, y[: len(bad)])
    with pytest.raises(gb.DataError, match="takes 10 features, but the data has 1"):
        kind(n_rounds=1).fit(X, y).predict(X[:, :1])


def test_a_lightgbm_parameter_is_an_attribute_like_any_other(data):
    model = quick(num_leaves=4).set_params(max_depth=1)
    assert (model.num_leaves, model.max_depth) == (4, 1)
    model.max_depth = 2
    assert sklearn.clone(model).get_params()["max_depth"] == 2
    assert np.diff(model.fit(data).scorer_.nodes.starts).max() == 3
