"""Columns that follow from the label are named wherever a figure is."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gbranknet as gb


@pytest.fixture(scope="module")
def hotel():
    rng, n = np.random.default_rng(0), 4000
    frame = pd.DataFrame({"qid": np.arange(n) // 20, "stars": rng.normal(size=n)})
    clicked = rng.random(n) < 0.1 + 0.05 * frame["stars"]
    return frame.assign(label=clicked * np.where(rng.random(n) < 0.3, 5, 1))


@pytest.fixture(scope="module")
def races():
    """Places are chance. One column gives them away in half the races, another in the rest."""
    rng, race = np.random.default_rng(0), np.arange(3600) // 12
    place = pd.Series(rng.random(3600)).groupby(race).rank()
    calls = {f"call{k}": place.where(race % 2 == k, 20 + rng.random(3600)) for k in (0, 1)}
    return pd.DataFrame({"qid": race, "label": 12 - place, "draw": rng.random(3600), **calls})


@pytest.mark.parametrize("otherwise", [np.nan, 0, -1, np.tile([np.nan, 0, 0, 0], 1000)])
@pytest.mark.parametrize("least", [1, 5])
def test_a_column_that_only_relevant_rows_have(hotel, otherwise, least):
    paid = np.where(hotel["label"] >= least, 50 + np.arange(len(hotel)) % 97, otherwise)
    data = gb.load(hotel.assign(paid=paid))
    for form in (
        data,
        data.with_columns(X=sparse.csr_matrix(data.X) if np.any(otherwise == 0) else data.X),
    ):
        with pytest.warns(gb.DataWarning, match="'paid' .*leak"):
            assert list(gb.GBRankNet(n_rounds=1).fit(form).training_.leaks) == ["paid"]


def test_a_column_that_only_relevant_rows_lack(hotel):
    waited = hotel["stars"].abs().mask(hotel["label"] == 5)
    assert gb.inspect(hotel.assign(waited=waited)).leak_reasons == {
        "waited": "is missing only on relevant rows"
    }


def test_a_rare_or_a_strong_feature_is_no_leak(hotel):
    rng = np.random.default_rng(1)
    strong = rng.random(len(hotel)) < np.where(hotel["label"] > 0, 0.4, 0.01)
    rare = (hotel["label"] > 0).cumsum().between(1, 5) & (hotel["label"] > 0)
    assert gb.inspect(hotel.assign(strong=strong, rare=rare)).likely_leaks == {}


def test_a_leak_spread_over_columns_is_named_beside_every_figure(races, cli):
    races.to_csv("a.csv", index=False)
    races.assign(draw=1 - races["draw"]).to_csv("b.csv", index=False)
    for command in [
        ("inspect", "a.csv"),
        ("fit", "a.csv", "-o", "m"),
        ("eval", "m", "b.csv"),
        ("cv", "a.csv", "--folds", 2, "--rounds", 100),
        ("compare", "a.csv", "--folds", 2),
        ("tune", "a.csv", "--trials", 1),
    ]:
        [line] = [line for line in cli(*command).stdout.splitlines() if "leak" in line]
        assert ("call0" in line, "call1" in line, "draw" in line) == (True, True, False)
    assert set(json.loads(cli("eval", "m", "b.csv", "--json").stdout)["leaks"]) == {
        "call0",
        "call1",
    }


@pytest.mark.parametrize("kind", [gb.GBRankNet, gb.LinearRankNet])
def test_a_label_that_is_the_difference_of_two_columns(kind):
    data = gb.make_ranking(300, n_features=4)
    with pytest.warns(gb.DataWarning, match="almost perfectly"):
        model = kind().fit(data.with_columns(y=data.X[:, 0] - data.X[:, 1]))
    assert set(model.training_.leaks) == {"f1", "f2"}


@pytest.mark.parametrize(
    "files",
    ["mq2008/*", "ohsumed/*", "mslr/*", "yahoo-sample/rank.t*[nt]", "small/trec*", "small/title*"]
    + [f"large/{name}_*" for name in ("news", "grocery", "race", "search", "product")],
)
@pytest.mark.filterwarnings("ignore:.*recur in another file")
def test_no_false_alarm_on_real_data(real, files):
    if not (paths := sorted(real.glob(files))):
        pytest.skip(f"there is no {files}")
    assert gb.inspect(paths).likely_leaks == {}
