"""Logs that show one search many times, and the splits that keep its lists together."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gbranknet as gb
from gbranknet.data.searches import searches
from gbranknet.data.splits import make_splits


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
    assert same_groups(log.queries.expand(searches(replace(log, X=held_as(log.X)))), search[order])


def test_a_row_that_every_query_has_joins_none(data):
    X = data.X.copy()
    for place in range(2):
        X[data.queries.rows[data.queries.bounds[:-1] + place]] = 0
    assert len(set(searches(replace(data, X=X)))) == len(data.queries)


def test_coarse_features_leave_the_queries_apart(data):
    assert len(set(searches(replace(data, X=1.0 * (data.X[:, :3] > 0))))) == len(data.queries)


def test_a_very_common_search_is_always_trained_on():
    log, search = log_of([0] * 50 + [*range(1, 31)] * 3)
    found = log.queries.expand(searches(log))
    assert same_groups(found[search > 0], search[search > 0])
    assert all((search[train] == 0).any() for train, _ in make_splits(log, 5, 0).rows)


def test_there_may_be_more_folds_than_searches():
    log, _ = log_of([*range(12)] * 3)
    assert all(len(test) for _, test in make_splits(log, 20, 0).rows)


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


def visits(seed, searches=150, times=8):
    """Each visit has its own hour, so no two rows are equal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(searches * 10, 8))
    label = np.digitize(0.3 * X[:, 0] + rng.normal(size=len(X)), [0, 1, 2])
    row = np.tile(np.arange(len(X)), times)
    frame = pd.DataFrame(X[row]).assign(qid=np.arange(len(row)) // 10, label=label[row])
    frame = frame.assign(doc_id=row, query=[f"search {seed} {k}" for k in row // 10])
    return frame.assign(hour=np.repeat(rng.random(len(row) // 10), 10))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda f: f.drop(columns="query"), {}),
        (lambda f: f.drop(columns="doc_id"), {}),
        (lambda f: f.drop(columns="doc_id").astype({"query": "category"}), {}),
        (lambda f: f.drop(columns="doc_id").rename(columns={"query": "typed"}), {}),
        (lambda f: f.drop(columns="doc_id"), {"ignore": "query"}),
        (lambda f: f.assign(doc_id=f["doc_id"] % 10), {}),
        (
            lambda f: f.drop(columns="query").assign(user=f["doc_id"] // 10).drop(columns="doc_id"),
            {"split_by": "user"},
        ),
    ],
)
def test_repeats_are_found_by_text_by_documents_or_as_told(change, options):
    log = visits(1)
    data = gb.load(change(log), **options)
    assert same_groups(data.queries.expand(searches(data)), log["query"])
    assert data.feature_names == [*map(str, range(8)), "hour"]


def test_the_figure_on_a_log_with_repeats_holds_on_new_searches():
    model = gb.GBRankNet().fit(visits(1))
    low, high = model.training_.stopping.interval
    assert low < model.score(visits(2, 600, 1)) < high
    assert model.training_.split == "at random by search (1,050 queries repeat one)"


@pytest.mark.parametrize("seed", range(3))
def test_searches_that_draw_on_one_catalogue_and_show_only_some(seed):
    rng = np.random.default_rng(seed)
    results = [rng.choice(600, 14, replace=False) for _ in range(100)]
    search = rng.integers(100, size=700)
    documents = np.concatenate([rng.permutation(results[k])[:12] for k in search])
    data = gb.make_ranking(700, 12, 2).with_columns(doc_id=documents)
    assert same_groups(searches(data), search)


@pytest.mark.parametrize("seed", range(3))
def test_popular_items_join_no_queries(seed):
    """Half of each list is its department's best sellers."""
    department = np.random.default_rng(seed).integers(20, size=500)
    documents = np.c_[5 * department[:, None] + np.arange(5), 100 + np.arange(2500).reshape(-1, 5)]
    assert (
        len(set(searches(gb.make_ranking(500, 10, 2).with_columns(doc_id=documents.ravel()))))
        == 500
    )
