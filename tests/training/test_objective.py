import copy
import pickle

import lightgbm as lgb
import numpy as np
import pytest
import reference
from reference import assert_close, lambdas
from scipy.special import expit

import gbranknet as gb

KINDS = ["none", "gain", "ndcg", "err"]
QUIET = {"verbose": -1, "metric": "None", "min_data_in_leaf": 5}


def gradients(labels, scores, sizes, weight=None, **options):
    return gb.RankNetObjective(**options)(np.asarray(labels), np.asarray(scores), weight, sizes)


def random_queries(seed, largest=25):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, largest, 4)
    return rng.integers(0, 5, sizes.sum()).astype(float), rng.normal(0, 2, sizes.sum()), sizes


def dataset(data, **fields):
    return lgb.Dataset(data.X, data.y, group=data.queries.sizes, params={"verbose": -1}, **fields)


def test_three_documents():
    s = [0.3, 1.1, -0.4]
    l12, l13, l23 = (-(1 - expit(s[i] - s[j])) for i, j in [(0, 1), (0, 2), (1, 2)])
    grad, _ = gradients([2, 1, 0], s, [3])
    assert grad == pytest.approx([l12 + l13, l23 - l12, -l13 - l23], rel=1e-6)


@pytest.mark.parametrize("sigma", [0.5, 1, 3])
def test_numerical_derivatives_of_the_cost(sigma):
    rng = np.random.default_rng(0)
    labels, scores, step = rng.integers(0, 4, 20), rng.normal(size=20), 1e-4
    up, down = (
        np.array([reference.cost(labels, scores + d, sigma) for d in sign * step * np.eye(20)])
        for sign in (1, -1)
    )
    here = reference.cost(labels, scores, sigma)
    expected = (up - down) / (2 * step), (up - 2 * here + down) / step**2
    assert_close(gradients(labels, scores, [20], sigma=sigma), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_double_loop_with_every_option(kind, seed):
    labels, scores, sizes = random_queries(seed)
    rng = np.random.default_rng(seed)
    sigma, normalize = rng.uniform(0.3, 3), rng.choice([0, 0.75, 1])
    weight = rng.choice([0, 0.5, 1, 4], len(labels)) if seed % 2 else None
    got = gradients(
        labels, scores, sizes, weight, sigma=sigma, pair_weight=kind, normalize=normalize
    )
    assert_close(got, lambdas(labels, scores, sizes, sigma, kind, normalize, weight))


@pytest.mark.parametrize("kind", ["none", "gain"])
@pytest.mark.parametrize(("seed", "spread"), [(0, 1), (1, 1), (2, 5), (3, 5), (4, 1e3), (5, 1e3)])
def test_many_short_queries_among_longer_ones(kind, seed, spread):
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([*rng.integers(1, 9, 70 + seed), *[40, 128, 129][: 1 + seed]])
    labels, scores = rng.integers(0, 4, sizes.sum()), rng.normal(0, spread, sizes.sum())
    scores += np.repeat(rng.normal(0, 1e6, len(sizes)), sizes)
    weight = rng.choice([0, 0.5, 4], len(labels)) if seed % 2 else None
    got = gradients(labels, scores, sizes, weight, sigma=1.3, pair_weight=kind, normalize=0.5)
    assert_close(got, lambdas(labels, scores, sizes, 1.3, kind, 0.5, weight))


@pytest.mark.parametrize("size", [2, 15, 16, 17, 31, 32, 33, 257, 530])
def test_sizes_around_the_vector_width(size):
    rng = np.random.default_rng(size)
    labels, scores = rng.normal(size=size + 3), rng.normal(size=size + 3)
    assert_close(gradients(labels, scores, [size, 3]), lambdas(labels, scores, [size, 3]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
def test_lambdas_sum_to_zero_and_ignore_row_order_and_shifts(kind, seed):
    labels, scores, sizes = random_queries(seed, 200)
    query = np.repeat(np.arange(4), sizes)
    grad, hess = gradients(labels, scores, sizes, pair_weight=kind)
    assert np.abs(np.bincount(query, grad)).max() <= 1e-5 * np.abs(grad).sum()
    assert (hess >= 0).all()
    order = np.lexsort([np.random.default_rng(seed).random(len(query)), query])
    moved = gradients(labels[order], (scores + 1e6 * query)[order], sizes, pair_weight=kind)
    assert_close(moved, (grad[order], hess[order]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spread", [10, 29, 31, 100, 1e4, 1e12, 1e300])
def test_any_range_of_scores(kind, spread):
    labels, scores, sizes = random_queries(3)
    scores += spread * np.random.default_rng(0).integers(-1, 2, len(scores))
    if spread < 1e300 or kind in ("none", "gain"):  # beyond, scores tie and ranks are not unique
        expected = lambdas(labels, scores, sizes, kind=kind)
        assert_close(gradients(labels, scores, sizes, pair_weight=kind), expected)
    assert np.isfinite(gradients(labels, scores, sizes, pair_weight=kind)).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("scale", "shift"), [(0.3, 0), (1, -3), (7.5, 5), (1, 1e12)])
def test_any_labels(kind, scale, shift):
    labels, scores, sizes = random_queries(5)
    labels = labels * scale + shift
    got = gradients(labels, scores, sizes, pair_weight=kind)
    assert np.isfinite(got).all()
    if shift < 1e12 or kind in ("none", "gain"):
        lifted = labels - min(labels.min(), 0)
        assert_close(got, lambdas(lifted, scores, sizes, kind=kind, gain=lambda label: label))


def test_a_query_too_large_for_lambdarank():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(0, 3, 30_000), rng.choice([-0.7, 0.1, 0.9], 30_000)
    grad, _ = gradients(labels, scores, [30_000])
    expected = [
        expit(scores[i] - scores[labels > labels[i]]).sum()
        - expit(scores[labels < labels[i]] - scores[i]).sum()
        for i in range(50)
    ]
    assert_close([grad[:50]], [np.array(expected)])


def test_threads_give_the_same_numbers():
    from gbranknet.loss.ranknet import LossOptions, RankNetLoss

    data = gb.make_ranking(150, (700, 900), 1)
    one, three = (RankNetLoss(data, LossOptions(), threads=n) for n in (1, 3))
    assert len(three._sources[0]._within_blocks._partition.ranges) > 1
    np.testing.assert_array_equal(one(data.X[:, 0].copy()), three(data.X[:, 0].copy()))


@pytest.mark.parametrize("normalize", [0, 1])
def test_query_weights_multiply_their_query(normalize):
    labels, scores, sizes = random_queries(1)
    by_query = np.array([2, 0, 0.5, 7])
    by_row = np.repeat(by_query, sizes)
    expected = gradients(labels, scores, sizes, normalize=normalize) * by_row
    assert_close(gradients(labels, scores, sizes, by_row, normalize=normalize), expected)
    got = gradients(labels, scores, sizes, query_weight=by_query, normalize=normalize)
    assert_close(got, expected)


def test_rescaling_starts_the_mean_hessian_at_one():
    labels, scores, sizes = random_queries(2)
    _, hess = gradients(labels * 1e200, 0 * scores, sizes, pair_weight="gain", rescale=True)
    assert hess.mean() == pytest.approx(1, rel=1e-5)


def test_queries_without_pairs_get_zeros():
    for kind in KINDS:
        assert not np.any(gradients([0, 0, 3], [1, 2, 3], [2, 0, 1], pair_weight=kind, normalize=1))


def test_changed_labels_are_noticed():
    objective, labels = gb.RankNetObjective(), np.array([1.0, 0.0])
    assert objective(labels, [0, 0], None, [2])[0].tolist() == [-0.5, 0.5]
    labels[:] = [0, 1]
    assert objective(labels, [0, 0], None, [2])[0].tolist() == [0.5, -0.5]
    for twin in copy.deepcopy(objective), pickle.loads(pickle.dumps(objective)):
        assert twin(labels, [0, 0], None, [1, 1])[0].tolist() == [0, 0]


def test_train_and_ranker_agree_and_learn(data, unseen):
    booster = lgb.train({"objective": gb.RankNetObjective(), **QUIET}, dataset(data), 50)
    ranker = lgb.LGBMRanker(objective=gb.RankNetObjective(), n_estimators=50, **QUIET).fit(
        data.X, data.y, group=data.queries.sizes
    )
    scores = booster.predict(unseen.X)
    np.testing.assert_allclose(ranker.booster_.predict(unseen.X), scores)
    assert gb.evaluate(unseen.y, scores, unseen.qid)["ndcg@10"] > 0.75


def test_dataset_weights_are_used(data):
    weight = np.random.default_rng(0).integers(0, 4, len(data)).astype(float)
    scores = data.X[:, 0]
    got = gb.RankNetObjective()(scores, dataset(data, weight=weight))
    assert_close(got, lambdas(data.y, scores, data.queries.sizes, weight=weight))


def test_cv_with_our_folds_and_not_with_its_own(data):
    params = {"objective": gb.RankNetObjective(), **QUIET}
    folds = gb.query_folds(data.qid, 3)
    curve = lgb.cv(params, dataset(data), 30, folds=folds, feval=gb.feval())["valid ndcg@10-mean"]
    assert curve[-1] > curve[0] + 0.03
    with pytest.raises(gb.DataError, match="query_folds"):
        lgb.cv(params, dataset(data), 2, stratified=False)


def test_bagging_by_query_is_refused(data):
    params = {"objective": gb.RankNetObjective(), "bagging_by_query": True, **QUIET}
    with pytest.raises(gb.SettingError, match="bagging_by_query"):
        lgb.train(params, dataset(data), 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 0], [0, np.nan], [2]), "scores must be finite"),
        (([1, 0], [np.inf, 0], [2]), "scores must be finite"),
        (([1, np.nan], [0, 0], [2]), "label must be finite"),
        (([1, 0], [0, 0, 0], [2]), "scores has 3 values"),
        (([1, 0], [0, 0], [3]), "adds up to 3"),
        (([1, 0], [0, 0], None), "group="),
        (([1, 0], [0, 0], [2], [1, -1]), "negative"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(gb.DataError, match=message):
        gradients(*arguments)


@pytest.mark.parametrize("options", [{"sigma": 0}, {"pair_weight": "map"}, {"normalize": 2}])
def test_bad_options(options):
    with pytest.raises(gb.SettingError):
        gb.RankNetObjective(**options)


def test_the_estimator_trains_on_this_objective(data):
    trees = {"num_leaves": 7, "learning_rate": 0.1, "max_bin": 63, "lambda_l2": 10, "seed": 0}
    trees |= {"extra_trees": True, "feature_fraction": 0.5, "min_data_in_leaf": 5}
    objective = gb.RankNetObjective(pair_weight="gain", normalize=1, rescale=True)
    booster = lgb.train({"objective": objective, **trees, **QUIET}, dataset(data), 20)
    model = gb.GBRankNet(n_rounds=20, **trees).fit(data)
    np.testing.assert_array_equal(model.predict(data), booster.predict(data.X))


def test_binding_takes_rows_in_any_order_and_query_weights(data):
    order, by_query = np.random.default_rng(0).permutation(len(data)), np.arange(60.0)
    shuffled = data.take(order)
    objective = gb.RankNetObjective(query_weight=by_query[shuffled.queries.ids - 1])
    expected = lambdas(
        data.y, data.X[:, 0], data.queries.sizes, weight=data.queries.expand(by_query)
    )
    assert_close(objective.bind(shuffled)(shuffled.X[:, 0]), [part[order] for part in expected])
