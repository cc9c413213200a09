from dataclasses import replace

import numpy as np
import pytest

import gbranknet as gb
from gbranknet.training.checks import DataStats
from gbranknet.training.recipe import for_trees, has_few_clicks


@pytest.mark.parametrize(("fixed", "expected"), [(False, [0.1, 63, 255]), (True, [0.2, 103, 63])])
def test_millions_of_rows_hurry_only_when_the_rounds_are_given(fixed, expected):
    settings = for_trees(DataStats(2_400_000, 2_400_000 * 136, 1_000_000), {}, fixed_rounds=fixed)[
        "params"
    ]
    assert [settings[key] for key in ("learning_rate", "num_leaves", "max_bin")] == expected


def test_few_clicks_get_a_more_careful_recipe():
    truth, new = (gb.make_ranking(600, 25, 12, random_state=seed) for seed in (3, 4))
    chance = 0.01 + 0.3 * (2**truth.y - 1) / 15
    clicks = replace(truth, y=1.0 * (np.random.default_rng(0).random(len(truth)) < chance))
    assert has_few_clicks(DataStats.of(clicks))
    assert not has_few_clicks(DataStats.of(truth))
    usual = for_trees(DataStats.of(truth), {})["params"]
    careful, plain = (gb.GBRankNet(**settings).fit(clicks) for settings in ({}, usual))
    assert careful.evaluate(new)["ndcg@10"] > plain.evaluate(new)["ndcg@10"]
