"""Every call takes the same data in every form, and gives the same result for each."""

import copy

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from reference import CLEAN

import gbranknet as gb

ROLES = {"qid": "race", "label": "place", "doc_id": "horse", "lower_is_better": True}
FORMS = ["csv", "parquet", "parts", "pandas", "polars", "arrow"]


def quick(**params):
    return gb.GBRankNet(n_rounds=8, **params)


@pytest.fixture(scope="module")
def races():
    """No column has a usual name, one is a category, and the queries' rows are apart."""
    rng, n = np.random.default_rng(0), 480
    frame = pd.DataFrame({"race": np.arange(n) % 60, "horse": [f"h{k}" for k in range(n)]})
    frame = frame.assign(form=rng.normal(size=n).round(3), going=rng.choice(["firm", "soft"], n))
    strength = frame["form"] + (frame["going"] == "firm") + rng.normal(size=n)
    return frame.assign(place=strength.groupby(frame["race"]).rank(ascending=False))


@pytest.fixture(scope="module")
def forms(races, tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    races.to_csv(folder / "races.csv", index=False)
    races.to_parquet(folder / "races.parquet")
    for k in range(2):
        races[240 * k : 240 * k + 240].to_csv(folder / f"part-{k}.csv", index=False)
    return {
        "csv": str(folder / "races.csv"),
        "parquet": folder / "races.parquet",
        "parts": tuple(sorted(folder.glob("part-*"))),
        "pandas": races,
        "polars": polars.from_pandas(races),
        "arrow": pyarrow.table(races),
    }


@pytest.fixture(scope="module", params=["default", "best"])
def trained(request, races):
    return gb.GBRankNet(preset=request.param, max_rounds=8).fit(gb.load(races, **ROLES))


WITH_A_MODEL = {
    "predict": lambda m, d, **k: m.predict(d, **k).tolist(),
    "predict_file": lambda m, d, **k: m.predict_file(d, **k)[1].tolist(),
    "features_of": lambda m, d, **k: m.features_of(d, **k).tolist(),
    "rank": lambda m, d, **k: m.rank(d, k=2, **k).astype({"qid": str}).to_dict(),
    "evaluate": lambda m, d, **k: m.evaluate(d, **k),
    "score": lambda m, d, **k: m.score(d, **k),
    "calibrate": lambda m, d, **k: copy.copy(m).calibrate(d, **k).probability_scale_,
    "explain": lambda m, d, **k: gb.explain(m, d, 7, "h67", **k).to_dict(),
    "importance": lambda m, d, **k: gb.importance(m, d, **k).to_dict(),
    "plot_calibration": lambda m, d, **k: (
        gb.plot_calibration(m, d, Figure().subplots(), **k).lines[1].get_xydata().tolist()
    ),
}
WITHOUT = {
    "fit": lambda d, **k: quick().fit(d, **k).scorer_.to_text(),
    "fit a network": lambda d, **k: gb.LinearRankNet(n_rounds=1).fit(d, **k).scorer_.to_text(),
    "inspect": lambda d, **k: gb.inspect(d, **k).to_dict(),
    "evaluate": lambda d, **k: gb.evaluate(d, np.sin(np.arange(480)), **k),
    "cross_validate": lambda d, **k: gb.cross_validate(d, quick(), folds=2, **k).scores.tolist(),
    "compare": lambda d, **k: gb.compare(d, [quick(), quick(seed=1)], folds=2, **k).verdict,
    "tune": lambda d, **k: gb.tune(d, quick(), trials=1, folds=2, **k).to_dict(),
}


@pytest.mark.parametrize("call", WITH_A_MODEL.values(), ids=WITH_A_MODEL)
def test_a_model_reads_data_by_the_roles_that_it_saved(call, trained, forms, races):
    expected = call(trained, gb.load(races, **ROLES))
    for form in FORMS:
        assert call(trained, forms[form]) == expected, form
    assert call(trained, races.rename(columns={"race": "heat"}), qid="heat") == expected
    with pytest.raises(gb.SettingError, match="unknown keyword 'banana'"):
        call(trained, races, banana=1)


@pytest.mark.parametrize("call", WITHOUT.values(), ids=WITHOUT)
def test_other_calls_take_loads_keywords(call, forms, races):
    expected = call(data := gb.load(races, **ROLES))
    for form in FORMS:
        assert call(forms[form], **ROLES) == expected, form
    with pytest.raises(gb.SettingError, match="unknown keyword 'lable'; did you mean 'label'"):
        call(data, lable="place")
    with pytest.raises(gb.SettingError, match="`ignore=` would do nothing to RankingData"):
        call(data, ignore=["form"])


@pytest.mark.parametrize("name", ["predict", "evaluate", "score", "importance"])
def test_arrays_as_one_tuple(name, model, data):
    call = WITH_A_MODEL[name]
    assert call(model, (data.X, data.y, data.qid)) == call(model, data)


def test_labels_and_queries_as_columns_or_arrays(data):
    features = pd.DataFrame(data.X, columns=data.feature_names)
    table, expected = features.assign(q=data.qid, y=data.y), quick().fit(data).predict(data)
    for arguments in [
        (features, data.y, data.qid),
        (table, "y", "q"),
        (features.assign(qid=data.qid), data.y),
        (features.assign(label=data.y), None, data.qid),
        (features.assign(y=data.y), "y", data.qid),
        (table.rename(columns={"y": "label"}), data.y, "q"),
    ]:
        assert_array_equal(quick().fit(*arguments).predict(features), expected)


def test_validation_and_test_data_in_any_form(forms, races):
    train = races.assign(race=races["race"] + 100)
    model, data = gb.GBRankNet(max_rounds=5), gb.load(races, **ROLES)
    expected = model.fit(train, **ROLES, valid=data).training_.stopping
    verdict = gb.compare(train, test=data, **ROLES).verdict
    for form in "csv", "polars":
        assert model.fit(train, **ROLES, valid=forms[form]).training_.stopping == expected
        assert gb.compare(gb.load(train, **ROLES), test=forms[form]).verdict == verdict


def test_an_export_and_a_file_are_made_from_any_form(tmp_path):
    table = pd.read_csv(CLEAN.with_suffix(".csv"))
    gb.write_svmlight(table, tmp_path / "written")
    assert_array_equal(gb.load(tmp_path / "written").X, gb.load(CLEAN).X)
    export = gb.export(quick().fit(table), "solr")
    assert (
        export.check(table)
        == export.check(CLEAN.with_suffix(".csv"))
        == export.check(gb.load(table))
    )


def test_the_candidates_of_one_search(trained, races):
    candidates = races[races["race"] == 3]
    ranked = trained.rank(candidates.drop(columns=["race", "place"]))
    assert ranked.equals(trained.rank(candidates).assign(qid=0))
    assert list(trained.rank(candidates[:0])) == list(ranked)


def test_a_feature_with_the_usual_name_of_a_role_stays_a_feature(data):
    features = pd.DataFrame(data.X[:, :3], columns=["query", "grade", "relevance"])
    ranked = quick().fit(features, data.y, data.qid).rank(features[:9])
    assert ranked["rank"].tolist() == list(range(1, 10))


def test_a_model_of_arrays_finds_a_tables_roles_by_their_usual_names(data):
    model = quick().fit(data.X, data.y, data.qid)
    table = pd.DataFrame(data.X).assign(qid=data.qid, label=data.y)
    assert_array_equal(model.predict(table), model.predict(data.X))
    assert model.evaluate(table) == model.evaluate(data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d, f: gb.cross_validate(d, cv=2), "calls that 'folds'"),
        (lambda d, f: gb.compare(d, seed=2), "calls that 'random_state'"),
        (lambda d, f: gb.compare(d, test=d, folds=3), "`folds=` would do nothing"),
        (lambda d, f: gb.tune(d, keep=["num_leafs"]), "did you mean 'num_lea"),
        (lambda d, f: quick().fit(f, n_jobs=2), "unknown keyword 'n_jobs'"),
        (lambda d, f: quick().fit(d, -d.y), "brings its own y"),
        (lambda d, f: quick().fit(d.X, d.y, d.qid, weight=d.y), "as `sample_weight=`"),
        (lambda d, f: quick().fit(d.X, d.y, d.qid, ignore="f1"), "X is no table"),
        (lambda d, f: quick().fit(CLEAN, qid=d.qid), "files bring their own labels and query ids"),
        (lambda d, f: quick().fit(f).predict(f, categorical="age"), "the model has settled"),
        (lambda d, f: gb.load(f, index_base=0), "`index_base=` would do nothing"),
        (lambda d, f: gb.load(CLEAN, decimal=","), "`decimal=` would do nothing"),
        (lambda d, f: quick().fit(d).rank(None), "not NoneType"),
        (lambda d, f: quick().fit(d).predict(d.X, n_jobs=3), "unknown keyword 'n_jobs'"),
        (lambda d, f: gb.inspect(7), "a path, a table, RankingData or arrays, not int"),
    ],
)
def test_what_would_be_ignored_is_refused(call, message, data):
    with pytest.raises(gb.SettingError, match=message):
        call(data, pd.read_csv(CLEAN.with_suffix(".csv")))


def test_arrays_beside_a_table_leave_it_its_saved_roles(races):
    table = races.assign(stake=1 + races["race"] % 3)
    model = quick().fit(table, **ROLES, weight="stake")
    expected, features = model.score(table), table[["form", "going"]]
    assert (
        model.score(table, table["place"])
        == model.score(table, table["place"], table["race"])
        == expected
    )
    assert (
        model.score(table, gb.load(table, like=model).y) == expected
    )  # these are turned round already
    assert model.score(features, table["place"], table["race"], table["stake"]) == expected
    assert model.evaluate(races, sample_weight=table["stake"])["ndcg@10"] == expected
    assert model.rank(table, table["race"].to_numpy()).equals(model.rank(table))
    with pytest.warns(gb.DataWarning, match="took lower labels as better"):
        model.evaluate((features, table["place"].to_numpy(), table["race"]))


def test_a_model_of_series_finds_them_again_in_a_table(races):
    model = quick().fit(races[["form"]], -races["place"], races["race"])
    assert len(model.rank(races, k=2)) == 120
