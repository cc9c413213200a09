import numpy as np
import pytest
from scipy import stats

from gbranknet.analysis.significance import paired_difference


def paired(gaps, weights=None, folds=None):
    weights = np.ones(len(gaps)) if weights is None else weights
    return paired_difference(gaps, 0 * gaps, weights, True, folds)


@pytest.mark.parametrize("queries", [12, 80, 5000])
def test_false_positives_are_near_five_percent(queries):
    rng, trials = np.random.default_rng(queries), 400
    noise = rng.beta(0.5, 2, (2, trials, queries)) * (rng.random((trials, queries)) < 0.8)
    tests = [paired(gaps, folds=np.arange(queries) % 5) for gaps in noise[0] - noise[1]]
    for rate in np.mean([t.p < 0.05 for t in tests]), np.mean([t.low * t.high > 0 for t in tests]):
        assert 0.02 <= rate <= 0.08


@pytest.mark.parametrize("queries", [10, 3000])
def test_against_scipys_own_tests(queries):
    gaps = np.random.default_rng(1).normal(1.2 / np.sqrt(queries), 1, queries)
    ours = paired(gaps)
    theirs = stats.permutation_test(
        [gaps], np.mean, permutation_type="samples", n_resamples=3000, rng=0
    )
    assert ours.p == pytest.approx(theirs.pvalue, abs=0.025)
    assert (ours.low, ours.high) == pytest.approx(
        stats.ttest_rel(gaps, 0 * gaps).confidence_interval()
    )
    assert (ours.wins, ours.losses) == (np.sum(gaps > 0), np.sum(gaps < 0))


def test_luck_in_training_is_not_taken_for_a_difference():
    rng, folds = np.random.default_rng(0), np.arange(5000) % 5
    trials = rng.normal(size=(400, 5000)) + rng.normal(0, 0.2, (400, 5))[:, folds]
    assert np.mean([paired(gaps).p < 0.05 for gaps in trials]) > 0.5
    assert 0.02 <= np.mean([paired(gaps, folds=folds).p < 0.05 for gaps in trials]) <= 0.08
    faint = rng.normal(size=(1000, 100)) + rng.normal(0, 0.11, (1000, 5))[:, folds[:100]]
    assert 0.035 <= np.mean([paired(gaps, folds=folds[:100]).low > 0 for gaps in faint]) * 2 <= 0.07
    assert paired(np.array([0.5, 0.5, 0.5, -0.4, -0.4])[folds], folds=folds).p > 0.5
    ours = paired(trials[0], folds=folds)
    theirs = stats.ttest_1samp(trials[0].reshape(-1, 5).mean(axis=0), 0)
    assert (ours.by_fold, ours.low, ours.high) == pytest.approx((1, *theirs.confidence_interval()))


def test_weights_and_left_out_queries():
    result = paired(np.array([1, -1, np.nan, 0, 9]), np.array([3, 1, 1, 1, 0.0]))
    assert (result.difference, result.wins, result.ties, result.losses) == (
        pytest.approx(0.4),
        1,
        1,
        1,
    )
