from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import SAMPLE

import gbranknet as gb


def quick(**settings):
    return gb.GBRankNet(**{"n_rounds": 30} | settings)


class TestTune:
    def test_the_defaults_come_first_and_a_study_resumes(self, data, tmp_path):
        model = gb.GBRankNet(n_rounds=15, max_leaves=4)
        first = gb.tune(data, model, trials=1, study=tmp_path / "study")
        assert (first.gain.difference, first.settings["max_leaves"]) == (0, 4)
        assert "num_leaves" not in first.settings
        assert_array_equal(
            *(m.fit(data).predict(data) for m in (model, gb.GBRankNet(**first.settings)))
        )
        more = gb.tune(data, model, trials=12, study=tmp_path / "study")
        assert (len(more.trials), more.trials["score"][0]) == (12, first.trials["score"][0])
        assert "pruned" in set(more.trials["state"])
        with pytest.raises(gb.SettingError, match="other data or settings"):
            gb.tune(data, quick(), trials=2, study=tmp_path / "study")

    def test_the_search_never_sees_the_reported_queries(self, data):
        from gbranknet.data.splits import hold_out

        [(_, held)] = hold_out(data, 0.25, seed=0).rows
        flipped = data.y.copy()
        flipped[held] = 4 - flipped[held]
        a, b = (
            gb.tune(replace(data, y=y), quick(n_rounds=10), trials=3) for y in (data.y, flipped)
        )
        assert a.trials.equals(b.trials)
        assert a.tuned != b.tuned

    def test_the_defaults_are_kept_unless_the_gain_is_real(self, data):
        noise = gb.tune(data, quick(), trials=6)
        assert (noise.improved, noise.settings) == (False, {"n_rounds": 30})
        assert "the defaults are kept" in str(noise)
        # Eight rounds at the default rate and size are far too few, so larger trees do better.
        real = gb.tune(gb.make_ranking(1200), quick(n_rounds=8), trials=8)
        assert (real.improved, real.settings) == (True, {"n_rounds": 8} | real.best)
        assert real.gain.low > 0

    def test_given_settings_stay(self, data):
        model = quick(n_rounds=3, boosting="goss", monotone_constraints=np.zeros(10, int))
        searched = gb.tune(data, model, keep=["normalize"], trials=2).trials
        assert {"normalize", "bagging_fraction", "num_leaves"} & set(searched) == {"num_leaves"}

    def test_fit_reads_the_settings(self, cli):
        assert (
            "never saw"
            in cli("tune", SAMPLE, "--seconds", 0.3, "--rounds", 5, "--gain", "linear").stdout
        )
        cli("fit", SAMPLE, "--config", "sample.settings.json", "-p", "eta=0.3", "-o", "m")
        model = gb.load_model("m")
        assert (
            model.n_trees_,
            model.conventions_.gain,
            model.get_params()["eta"],
        ) == (5, "linear", 0.3)
