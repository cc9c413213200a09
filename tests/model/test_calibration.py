import numpy as np
import pytest

import gbranknet as gb
from gbranknet.pairs.sampling import sample_pairs


@pytest.mark.parametrize("settings", [{}, {"pair_weight": "ndcg"}, {"preset": "best"}], ids=str)
def test_probabilities_are_calibrated_on_new_pairs(settings):
    model, new = (
        gb.GBRankNet(**settings).fit(gb.make_ranking(300)),
        gb.make_ranking(300, random_state=9),
    )
    pairs, scores = sample_pairs(new, 10**6), model.predict(new)
    p = model.probability(scores[pairs.winner], scores[pairs.loser])
    confidence = np.maximum(p, 1 - p)
    for band in np.array_split(np.argsort(confidence), 5):
        assert np.mean(p[band] > 0.5) == pytest.approx(confidence[band].mean(), abs=0.04)


def test_a_model_without_held_out_queries_is_calibrated_on_request(data, unseen):
    model = gb.GBRankNet(n_rounds=5).fit(data)
    with pytest.warns(gb.DataWarning, match="not calibrated"):
        before = model.probability(0.1, 0)
    assert model.calibrate(unseen).probability(0.1, 0) > before + 0.05
