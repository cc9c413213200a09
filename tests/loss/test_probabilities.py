import numpy as np
import pytest
from scipy.special import expit

import gbranknet as gb


@pytest.mark.parametrize("s_ij", [1, 0, -1])
def test_the_pair_formulas(s_ij):
    gap, sigma, target = np.linspace(-4, 4, 9), 1.5, (1 + s_ij) / 2
    p = 1 / (1 + np.exp(-sigma * gap))
    assert gb.pair_probability(gap, 0, sigma) == pytest.approx(p)
    cost = (1 - s_ij) * sigma * gap / 2 + np.log(1 + np.exp(-sigma * gap))
    assert gb.pair_cost(gap, 0, target, sigma) == pytest.approx(cost)
    assert gb.pair_gradient(gap, 0, target, sigma) == pytest.approx(
        sigma * ((1 - s_ij) / 2 - (1 - p))
    )


def test_the_tails_keep_their_digits():
    assert gb.pair_cost(50, 0) == pytest.approx(np.exp(-50), rel=1e-12, abs=0)
    assert gb.pair_gradient(50, 0) == pytest.approx(-np.exp(-50), rel=1e-12, abs=0)
    assert gb.combine_probabilities(1e-100, 1e-100) == pytest.approx(1e-200, rel=1e-9, abs=0)
    assert gb.combine_probabilities([0, 1, 1], [0.3, 0.3, 1]).tolist() == [0, 1, 1]
    assert gb.probability_matrix([1, 0.75])[1].tolist() == pytest.approx([0, 0.5, 0.75])
    for impossible in [(0, 1), (0.5, 2)]:
        with pytest.raises(gb.DataError):
            gb.combine_probabilities(*impossible)


def test_neighbours_give_every_probability():
    s = np.random.default_rng(0).normal(size=6)
    a, b = expit(s[0] - s[1]), expit(s[1] - s[2])
    assert gb.combine_probabilities(a, b) == pytest.approx(a * b / (1 + 2 * a * b - a - b))
    np.testing.assert_allclose(gb.probability_matrix(expit(-np.diff(s))), expit(s[:, None] - s))
