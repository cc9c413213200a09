import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from reference import CLEAN, SAMPLE
from scipy import stats

import gbranknet as gb
from gbranknet.analysis.significance import holm, paired_difference
from gbranknet.training import bins

matplotlib.use("agg")
HOSTILE = "<script>$x^$ | \\input{a} [b](c)"


def quick(**settings):
    return gb.GBRankNet(**{"n_rounds": 30} | settings)


def paired(gaps, weights=None, folds=None):
    weights = np.ones(len(gaps)) if weights is None else weights
    return paired_difference(gaps, 0 * gaps, weights, True, folds)


@pytest.fixture(scope="module")
def comparison(data):
    return gb.compare(data.with_query_prefix(HOSTILE), add={HOSTILE: quick(n_rounds=1)}, folds=3)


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


def test_folds_that_disagree_are_pointed_out():
    data = gb.make_ranking(1500, 10, 6)
    stumps = {str(k): quick(n_rounds=1, num_leaves=2, random_state=k) for k in (0, 1)}
    result = gb.compare(data, stumps, metrics="ndcg")
    assert "0's difference may vary from fold to fold" in str(result)
    assert json.loads(result.to_json())["rankers"]["0"]["metrics"]["ndcg"]["by_fold"] is True
    assert len({model.random_state for r in result.results.values() for model in r.models}) == 10


def test_each_fold_has_its_own_seed_in_any_spelling(data):
    ours, lightgbms = (gb.cross_validate(data, quick(**{k: 7})) for k in ("random_state", "seed"))
    assert_array_equal(ours.scores, lightgbms.scores)
    with pytest.raises(gb.SettingError, match="random_state"):
        gb.cross_validate(data, quick(random_state=2**40))


def test_weights_and_left_out_queries():
    result = paired(np.array([1, -1, np.nan, 0, 9]), np.array([3, 1, 1, 1, 0.0]))
    assert (result.difference, result.wins, result.ties, result.losses) == (
        pytest.approx(0.4),
        1,
        1,
        1,
    )


def test_the_table_follows_from_the_scores(comparison, data):
    table = comparison.table.loc["ndcg@10"]
    assert list(table.index) == [
        "gbranknet",
        "ranknet",
        "lambdarank",
        "lambdarank-default",
        HOSTILE,
    ]
    for name, result in comparison.results.items():
        mean = gb.evaluate(data.y, result.scores, data.qid)["ndcg@10"]
        assert table["mean"][name] == pytest.approx(mean)
        assert comparison.per_query["ndcg@10", name].mean() == pytest.approx(mean)
    others = table.drop("lambdarank-default")
    assert list(others["difference"]) == pytest.approx(
        list(others["mean"] - table["mean"]["lambdarank-default"])
    )
    assert list(others["p"]) == holm(list(others["p_uncorrected"]))
    assert json.loads(comparison.to_json())["rankers"]["ranknet"]["metrics"]["map"]["wins"] > 0
    assert str(comparison).endswith(comparison.verdict)


def test_the_baselines_are_lightgbms_own(data):
    import lightgbm as lgb

    theirs = lgb.LGBMRanker(n_estimators=20, verbose=-1, random_state=0).fit(
        data.X, data.y, group=data.queries.sizes
    )
    ours = gb.GBRankNet(objective="lambdarank", preset="lightgbm", n_rounds=20).fit(data)
    np.testing.assert_allclose(ours.predict(data), theirs.booster_.predict(data.X))


def test_verdicts(data):
    assert len(gb.compare(data, [quick(), quick()], folds=2).results) == 2
    same = gb.compare(data, {"a": quick(), "b": quick()}, folds=2)
    assert "no detectable difference between a and b" in same.verdict
    pair = {"good": quick(n_rounds=100), "poor": quick(n_rounds=1, num_leaves=2)}
    assert "good ranks better than poor" in gb.compare(data, pair, folds=2).verdict
    assert (
        "poor ranks worse than good"
        in gb.compare(data, pair, folds=2, baseline="good", metrics="cost").verdict
    )


def test_out_of_fold_scores_come_from_plain_fits(data):
    shuffled = data.take(np.random.default_rng(0).permutation(len(data)))
    result = gb.cross_validate(shuffled, quick(), folds=3)
    for rows, (k, fold) in zip(result.folds.test_rows, result.per_fold.iterrows(), strict=True):
        train, test = shuffled.take(np.setdiff1d(np.arange(len(data)), rows)), shuffled.take(rows)
        assert not train.shared_queries(test)
        model = quick(random_state=k - 1).fit(train)
        assert_array_equal(result.scores[rows], model.predict(test))
        assert fold["ndcg@10"] == pytest.approx(model.score(test))


def test_each_fold_is_binned_once_for_those_that_can_share(data, monkeypatch):
    made, original = [], bins.Bins
    monkeypatch.setattr(bins, "Bins", lambda *arguments: made.append(1) or original(*arguments))
    shared = gb.compare(data, folds=2, add=["rank_xendcg", "regression"])
    assert len(made) == 2 * 2
    alone = gb.compare(data, ["regression", "gbranknet"], folds=2)
    for name, result in alone.results.items():
        assert_array_equal(result.scores, shared.results[name].scores)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (gb.make_ranking(12, n_grades=None), "whole numbers"),
        (gb.make_ranking(2, 10_001, 2), "10,000 rows"),
    ],
)
def test_lambdarank_says_why_it_cannot_run(data, reason):
    result = gb.compare(data, folds=2)
    assert list(result.results) == ["gbranknet", "ranknet"]
    assert reason in result.skipped["lambdarank"]
    assert "lambdarank-default did not run" in str(result)


def test_a_test_file_and_a_saved_model(cli, model, data, unseen):
    gb.write_svmlight(data, "train")
    gb.write_svmlight(unseen, "test")
    model.save("saved")
    options = ["--only", "gbranknet", "--only", "linear", "--add", "saved", "--json"]
    rankers = json.loads(
        cli("compare", "train", "--test", "test", *options, "--per-query", "q").stdout
    )["rankers"]
    for name in ("saved", "gbranknet"):
        assert rankers[name]["metrics"]["ndcg@10"]["mean"] == pytest.approx(model.score(unseen))
    assert len(Path("q").read_text().splitlines()) == 61
    assert "trained on this data" in cli("compare", "train", *options, exit_code=2).stderr


def test_letor_folders(tmp_path, data):
    parts = [data.take(rows) for _, rows in gb.query_folds(data.qid)]
    for k in range(5):
        (tmp_path / "parts").mkdir(exist_ok=True)
        gb.write_svmlight(parts[k], tmp_path / "parts" / f"S{k + 1}.txt")
        (fold := tmp_path / "folds" / f"Fold{k + 1}").mkdir(parents=True)
        turn = (parts * 2)[k : k + 5]
        for name, rows in {"train": turn[:3], "vali": turn[3:4], "test": turn[4:]}.items():
            gb.write_svmlight(gb.RankingData.joined(rows), fold / f"{name}.txt")
    model = gb.GBRankNet(max_rounds=20)
    by_parts, by_folds = (gb.cross_validate(tmp_path / name, model) for name in ("parts", "folds"))
    assert_array_equal(by_parts.scores, by_folds.scores)
    first = model.fit(gb.RankingData.joined(parts[:3]), valid=parts[3])
    assert by_parts.per_fold["ndcg@10"][1] == pytest.approx(first.score(parts[4]))
    with pytest.raises(gb.DataError, match="neither S1"):
        gb.compare(tmp_path)


def test_users_text_stays_text(comparison, tmp_path):
    assert r"\<script\>\$x^\$ \| \\input{a} \[b\](c)" in comparison.to_markdown()
    assert r"\$x\textasciicircum{}\$ \textbar{} \textbackslash{}input\{a\}" in comparison.to_latex()
    comparison.save_report(tmp_path / "report.html")
    for page in comparison._repr_html_(), (tmp_path / "report.html").read_text():
        parser, tags, texts = HTMLParser(), [], []
        parser.handle_starttag = lambda tag, attributes, tags=tags: tags.append(
            (tag, dict(attributes))
        )
        parser.handle_data = texts.append
        parser.feed(page)
        assert HOSTILE in texts
        assert not [tag for tag, _ in tags if tag in ("script", "link")]
    assert [a["src"][:5] for tag, a in tags if tag == "img"] == ["data:"] * 7


def test_plots_take_and_return_axes(comparison, model, unseen):
    ax = Figure().subplots()
    assert gb.plot_metric_by_cutoff(comparison, ax=ax) is ax
    assert ax.lines[0].get_ydata()[9] == pytest.approx(
        comparison.results["gbranknet"].pooled["ndcg@10"]
    )
    assert (
        list(gb.plot_learning_curves(model).lines[0].get_ydata())
        == model.training_.stopping.history
    )
    said, won = gb.plot_calibration(model, unseen).lines[1].get_data()
    assert np.abs(said - won).max() < 0.1
    assert gb.plot_importance(model).patches[0].get_width() == model.feature_importances_.max()
    gaps = gb.plot_differences(comparison).lines[1].get_xdata()
    assert gaps[-1] == comparison.table["difference"].iloc[0]
    matplotlib.pyplot.close("all")


def test_cv_on_the_command_line(cli):
    result = json.loads(
        cli("cv", SAMPLE, "--rounds", 5, "--folds", 4, "--scores", "s", "--json").stdout
    )
    sample, scores = gb.load(SAMPLE), np.loadtxt("s", skiprows=1, usecols=2)
    assert result["metrics"] == pytest.approx(gb.evaluate(sample.y, scores, sample.qid))
    assert [fold["queries"] for fold in result["folds"]] == [25] * 4
    assert "pooled" in cli("cv", CLEAN, "--folds", 2).stdout
    assert "cannot fill 9 folds" in cli("cv", CLEAN, "--folds", 9, exit_code=1).stderr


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

        _, held = hold_out(data.queries, data.usable_queries(), 0.25, seed=0)
        flipped = data.y.copy()
        flipped[held] = 4 - flipped[held]
        a, b = (
            gb.tune(replace(data, y=y), quick(n_rounds=10), trials=3) for y in (data.y, flipped)
        )
        assert a.trials.equals(b.trials)
        assert a.tuned != b.tuned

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
