import numpy as np
import pytest
import reference
from reference import assert_close
from scipy.special import expit

import gbranknet as gb
from gbranknet.loss import sources
from gbranknet.pairs import order

N = order.LARGE_QUERY + 500
LABELS = {
    "graded": lambda rng: rng.integers(0, 5, N) * 1.0,
    "real": lambda rng: rng.normal(size=N),
    "mixed": lambda rng: rng.exponential(3, N).round(1) * (rng.random(N) < 0.7),
}


def by_matrix(weights, scores, sigma):
    wrong = expit(-sigma * (scores[:, None] - scores))
    pull, curve = sigma * weights * wrong, sigma**2 * weights * wrong * (1 - wrong)
    return pull.sum(0) - pull.sum(1), curve.sum(0) + curve.sum(1)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("kind", ["none", "gain"])
@pytest.mark.parametrize("spread", [0, 1, 30, 1e5])
def test_the_grid_agrees_with_all_pairs(labels, kind, spread):
    rng = np.random.default_rng(0)
    y, s, weight = LABELS[labels](rng), rng.normal(0, spread, N), rng.uniform(0.5, 2, N)
    gaps = (y[:, None] - y).clip(0)
    weights = (gaps if kind == "gain" else gaps > 0) * np.sqrt(weight[:, None] * weight)
    # Between two small queries, which take the exact path.
    padded = [np.r_[0, 1, values, 1, 0] for values in (y, s, weight)]
    got = gb.RankNetObjective(1.5, pair_weight=kind, gain="linear")(*padded, [2, N, 2])
    assert_close([values[2:-2] for values in got], by_matrix(weights, s, 1.5))


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("spread", [2, 1e5])
def test_the_cost_on_the_grid(labels, spread):
    rng = np.random.default_rng(1)
    y, s = LABELS[labels](rng), rng.normal(0, spread, N)
    expected = reference.cost(y, s) / np.sum(y[:, None] > y)
    assert gb.evaluate(y, s, np.zeros(N), "cost")["ranknet_cost"] == pytest.approx(
        expected, rel=1e-5
    )


def test_rank_weights_keep_the_pairs_of_the_top():
    rng = np.random.default_rng(2)
    y, s = LABELS["graded"](rng), rng.normal(size=N)
    place, gain = np.argsort(np.argsort(-s)), 2**y - 1
    discount, top = 1 / np.log2(place + 2), place < sources.TOP_ROWS
    weights = (
        (gain[:, None] - gain).clip(0) * np.abs(discount[:, None] - discount) * (top[:, None] | top)
    )
    weights /= reference.dcg(sorted(gain, reverse=True))
    got = gb.RankNetObjective(pair_weight="ndcg")(np.r_[1, 0, y], np.r_[0, 0, s], None, [2, N])
    assert_close([values[2:] for values in got], by_matrix(weights, s, 1))


@pytest.mark.parametrize("settings", [{}, {"pair_weight": "ndcg"}, {"tie_weight": 1}], ids=str)
def test_one_query_of_distinct_labels(settings):
    data = gb.make_ranking(1, 200_000, 3, n_grades=None)
    model = gb.GBRankNet(n_rounds=5, learning_rate=0.5, **settings).fit(data)
    names = "spearman,pair_accuracy,ranknet_cost,map,mrr"
    figures, chance = model.evaluate(data, names), gb.evaluate(data.y, 0 * data.y, data.qid, names)
    assert chance["ranknet_cost"] == pytest.approx(np.log(2))
    assert figures["mrr"] > chance["mrr"]
    assert figures["spearman"] > 0.3 or "pair_weight" in settings  # which looks only at the top
