"""Logs that show one search many times, and the splits that keep its lists together."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import gbranknet as gb
from gbranknet.data.searches import searches
from gbranknet.data.splits import usable_folds


def log_of(shown, seed=0, top=12):
    """One list for each entry of `shown`: some rows of that search, with clicks at random."""
    rng = np.random.default_rng(seed)
    search = np.repeat(shown, top)
    rows = 15 * search + np.concatenate([rng.permutation(15)[:top] for _ in shown])
    X = rng.normal(size=(15 * max(shown) + 15, 6))
    X[rng.random(X.shape) < 0.1] = np.nan
    clicks = rng.random(len(rows)) < rng.choice([0.05, 0.8], len(X))[rows]
    return gb.RankingData.from_arrays(X[rows], clicks, np.arange(len(rows)) // top), search


def same_groups(first, second):
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("held_as", [np.asarray, np.asfortranarray, np.float32, sparse.csr_matrix])
def test_the_lists_of_one_search_are_found_in_any_order(seed, held_as):
    rng = np.random.default_rng(seed)
    log, search = log_of(rng.integers(40, size=300), seed)
    order = rng.permutation(len(log))
    log = log.take(order)
    assert same_groups(searches(replace(log, X=held_as(log.X)))[0].numbers(), search[order])


def test_a_row_that_every_query_has_joins_none(data):
    X = data.X.copy()
    for place in range(2):
        X[data.queries.rows[data.queries.bounds[:-1] + place]] = 0
    assert len(searches(replace(data, X=X))[0]) == len(data.queries)


def test_coarse_features_leave_the_queries_apart(data):
    assert len(searches(replace(data, X=1.0 * (data.X[:, :3] > 0)))[0]) == len(data.queries)


def test_a_very_common_search_is_always_trained_on():
    log, search = log_of([0] * 50 + [*range(1, 31)] * 3)
    found = searches(log)[0].numbers()
    assert same_groups(found[search > 0], search[search > 0])
    assert all((search[train] == 0).any() for train, _ in usable_folds(log, 5, 0))


def test_there_may_be_more_folds_than_searches():
    log, _ = log_of([*range(12)] * 3)
    assert all(len(test) for _, test in usable_folds(log, 20, 0))


@pytest.mark.parametrize("preset", ["default", "best"])
def test_remembering_rows_earns_nothing_on_held_out_lists(preset):
    """The features say nothing of the clicks, so an honest figure is that of a random order."""
    log, _ = log_of([*range(100)] * 8)
    model = gb.GBRankNet(preset=preset, metric="pair_accuracy", num_leaves=63, max_rounds=150)
    assert model.fit(log).training_.stopping.value == pytest.approx(0.5, abs=0.07)


def test_cross_validation_scores_each_search_in_one_fold():
    log, search = log_of([*range(30)] * 4)
    result = gb.cross_validate(log, gb.GBRankNet(n_rounds=2))
    assert sum(len(set(search[rows])) for rows in result.folds.test_rows) == 30
