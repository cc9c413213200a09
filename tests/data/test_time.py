"""Dated data is split by time."""

import json

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_array_equal

import gbranknet as gb
from gbranknet.data.dates import as_times
from gbranknet.data.splits import hold_out, make_splits
from gbranknet.data.timeline import with_timeline

DAYS = pd.date_range("2023-12-20", periods=50)


@pytest.fixture(scope="module")
def table():
    """Four queries a day, in no order."""
    data = gb.make_ranking(200, 5, 3)
    frame = pd.DataFrame(data.X, columns=list("abc")).assign(qid=data.qid, label=data.y)
    return frame.assign(when=DAYS[(data.qid * 37) % 50])


def walks(seed, days=260, stocks=40, ahead=20):
    """Prices that nothing predicts, with slow features and a return that looks `ahead`."""
    steps = np.random.default_rng(seed).normal(0, 0.02, (days + 120 + ahead, stocks))
    prices = pd.DataFrame(steps.cumsum(axis=0), pd.bdate_range("2021-01-01", periods=len(steps)))
    columns = {f"mom{k}": prices.diff(k) for k in (60, 120)} | {"label": -prices.diff(-ahead)}
    frame = pd.DataFrame({name: values.stack() for name, values in columns.items()}).dropna()
    return frame.rename_axis(["qid", "doc_id"]).reset_index()


def how(source, **options):
    return gb.GBRankNet(max_rounds=2).fit(source, **options).training_.split


@pytest.mark.parametrize(
    "spell",
    [
        lambda d: d,
        lambda d: d.dt.tz_localize("UTC"),
        lambda d: d.dt.date,
        lambda d: d.dt.strftime("%Y-%m-%d"),
        lambda d: d.dt.strftime("%Y/%m/%d %H:%M"),
        lambda d: d.dt.strftime("%d.%m.%Y"),
        lambda d: d.dt.strftime("%m/%d/%Y"),
        lambda d: d.dt.strftime("%d %b %Y"),
        lambda d: d.dt.strftime("%Y%m%d").astype(int),
        lambda d: d.dt.strftime("%d%b%Y"),
        lambda d: d.dt.strftime("%a, %d %b %Y"),
        lambda d: d.dt.strftime("%Y-%m-%d").where(d < DAYS[20], d.dt.strftime("%m/%d/%Y")),
        lambda d: d.dt.strftime(" %Y-%m-%d").mask(np.arange(len(d)) == 7, ""),
        lambda d: (d - pd.Timestamp("1899-12-30")).dt.days,
        lambda d: (d - pd.Timestamp(0)) // pd.Timedelta("1s"),
        lambda d: (d - pd.Timestamp(0)) // pd.Timedelta("1ms"),
    ],
)
def test_a_date_in_any_spelling_holds_out_the_latest(table, spell, tmp_path):
    frame = table.drop(columns="when").assign(tradeDate=spell(table["when"]))
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in frame, tmp_path / "a.csv", tmp_path / "a.parquet", polars.from_pandas(frame):
        data = with_timeline(gb.load(source))
        assert_array_equal(data.time, table["when"])
        assert data.feature_names == list("abc")
    assert how(frame) == "by time, from 2024-01-29 on"


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%b %d, %Y"])
def test_one_day_past_the_twelfth_settles_which_comes_first(form):
    assert_array_equal(as_times(DAYS.strftime(form).to_numpy(object)), DAYS)


def test_days_and_months_that_cannot_be_told_apart():
    monthly = np.array(["01/11/2020", "01/12/2020", "01/01/2021"], object)
    assert_array_equal(as_times(monthly), pd.date_range("2020-11", periods=3, freq="MS"))
    with pytest.raises(gb.DataError, match="day or the month first"):
        as_times(np.array(["01/02/2024", "02/01/2024"], object))


def test_when_time_is_on_by_itself(table, data):
    assert how(table).startswith("by time")  # the only date
    stay = table["when"] + pd.to_timedelta(table["qid"] % 90, "D")
    assert how(table.rename(columns={"when": "time"}).assign(stay=stay), features=["a"]).startswith(
        "by time"
    )
    with pytest.warns(gb.DataWarning, match="whether 'when' or 'stay' is the.*`time=`"):
        assert how(table.assign(stay=stay)) == "at random by query"
    assert how(table.assign(stay=stay), time="when").startswith("by time")
    assert how(table, time="none") == how(gb.load(table), time="none") == "at random by query"
    assert how(table.assign(when=DAYS[0])) == "at random by query"
    with pytest.warns(gb.DataWarning, match="whether 'time' is"):
        assert (
            how(table.drop(columns="when").assign(time=table["qid"] % 24)) == "at random by query"
        )
    moments = pd.to_timedelta(np.arange(len(table)) % 5, "s")
    assert how(table.assign(when=table["when"] + moments)).startswith("by time")
    assert how(table.assign(when=DAYS[np.arange(len(table)) % 50])) == "at random by query"
    assert how(table.assign(when=DAYS[1 * (table["qid"] > 5)])) == "at random by query"
    assert how(table, split_by="when").startswith("by time")
    assert (
        how(table.drop(columns="when").assign(week=table["qid"] // 4), time="week")
        == "by time, from 41 on"
    )
    dates = pd.date_range("2024-01-01", periods=60)[data.qid - 1]
    for qid in dates, dates.strftime("%Y%m%d").astype(int):
        assert how((data.X, data.y, qid)) == "by time, from 2024-02-18 on"
    assert how(data, time=dates) == "by time, from 2024-02-18 on"


@pytest.mark.parametrize("seed", range(12))
def test_no_split_trains_on_the_future_or_the_gap(table, seed):
    rng = np.random.default_rng(seed)
    gap, users = int(rng.integers(6)), rng.integers(60, size=201)[table["qid"]]
    options = {"gap": f"{gap}d"} | ({"split_by": "user"} if seed % 2 else {})
    data = with_timeline(
        gb.load(table.assign(user=users).sample(frac=1, random_state=seed), **options)
    )
    folds = make_splits(data, int(rng.integers(2, 6)), seed).rows
    for train, test in hold_out(data, rng.uniform(0.1, 0.4), seed).rows + folds:
        assert data.time[test].min() - data.time[train].max() > np.timedelta64(gap, "D")
        assert not (seed % 2 and set(data.split_by[train]) & set(data.split_by[test]))
    tested = np.concatenate([test for _, test in folds])
    assert len(set(tested)) == len(tested)


@pytest.mark.parametrize(("ahead", "least", "most"), [(1, 0, 0), (5, 5, 14), (20, 20, 50)])
def test_the_gap_is_as_long_as_the_labels_look_ahead(ahead, least, most):
    frame = walks(0, ahead=ahead)
    tickers = frame.rename(columns={"doc_id": "ticker"}).sample(frac=1, random_state=0)
    numbered = tickers.rename(columns={"ticker": "stock_id"})[::2]
    for data in gb.load(frame), gb.load(tickers, categorical="ticker"), gb.load(numbered):
        assert least <= with_timeline(data).gap / np.timedelta64(1, "D") <= most


@pytest.mark.parametrize("seed", range(3))
def test_random_walks_show_no_skill(seed):
    frame = walks(seed)
    leaky = gb.GBRankNet().fit(frame, time="none").training_.stopping
    assert leaky.interval[0] > 0
    assert gb.GBRankNet().fit(frame).training_.stopping.interval[0] < 0
    low, high = gb.cross_validate(frame, gb.GBRankNet(n_rounds=100)).pooled.intervals["spearman"]
    assert low < 0 < high


@pytest.mark.parametrize(
    "model", [gb.GBRankNet(), gb.GBRankNet(preset="best"), gb.LinearRankNet()], ids=str
)
def test_the_newest_queries_reach_the_model(table, model):
    flipped = table["label"].mask(table["when"] == DAYS[-1], 4 - table["label"])
    model.set_params(min_rounds=5, max_rounds=5)
    scores = [model.fit(table.assign(label=y)).predict(table) for y in (table["label"], flipped)]
    assert model.training_.refitted
    assert (scores[0] != scores[1]).any()


def test_folds_go_forward(table, cli):
    table.to_csv("a.csv", index=False)
    result = gb.cross_validate("a.csv", gb.GBRankNet(n_rounds=3))
    assert_array_equal(np.isnan(result.scores), table["when"] < DAYS[25])
    assert [model.training_.queries for model in result.models] == [100, 120, 140, 160, 180]
    printed = json.loads(
        cli("cv", "a.csv", "--rounds", 3, "--gap", "2d", "--scores", "s", "--json").stdout
    )
    assert printed["split"] == "5 folds forward in time, from 2024-01-14 on, after a gap of 2 days"
    assert_array_equal(
        pd.read_csv("s", sep="\t")["document"], np.flatnonzero(table["when"] >= DAYS[25]) + 1
    )
    assert "held out by time" in cli("tune", "a.csv", "--rounds", 3, "--trials", 1).stdout
    assert "forward in time" in cli("compare", "a.csv", "--report", "r.html").stdout


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"gap": "3"}, "must be a duration"),
        ({}, {"time": "qid", "gap": "3d"}, "must be a number"),
        ({}, {"time": "none", "gap": "3d"}, "`gap=` would do nothing"),
        ({}, {"gap": "90d"}, "shorter `gap=`"),
        ({"when": "soon"}, {"time": "when"}, "the time 'soon' is not a date"),
        ({"when": pd.NaT}, {"time": "when"}, "every time is missing"),
    ],
)
def test_what_cannot_be_split_so(table, change, options, message):
    with pytest.raises(gb.GBRankNetError, match=message):
        gb.cross_validate(table.assign(**change), **options)


def test_the_interval_allows_for_periods_that_differ():
    """Lists are longer in some months, and so harder, which no single month shows."""
    months = [
        gb.make_ranking(150, size, 3, random_state=size).with_query_prefix(f"{size}:")
        for size in (12, 30, 14, 28, 16, 26)
    ]
    past = gb.RankingData.joined(months[:5])
    model = gb.GBRankNet().fit(past, time=past.queries.numbers())
    stopping, within = model.training_.stopping, model.evaluate(months[4]).intervals["ndcg@10"]
    assert stopping.value - model.score(months[5]) > np.ptp(within) / 2
    assert stopping.interval[0] < model.score(months[5])


@pytest.mark.parametrize(("form", "step"), [("%Y-%m", "MS"), ("%Y%m", "MS"), ("%G-W%V", "W-MON")])
def test_months_and_weeks(table, form, step):
    when = pd.date_range("2021-01-01", periods=200, freq=step)[table["qid"] - 1]
    data = gb.load(table.drop(columns="when").assign(date=when.strftime(form)))
    assert_array_equal(with_timeline(data).time, when)


def test_times_that_cannot_be_read_stop_only_a_split(table):
    unclear = table.assign(when=np.where(table["qid"] % 2, "01/02/2024", "02/01/2024"))
    with pytest.raises(gb.DataError, match="day or the month first.*time='none'"):
        how(unclear)
    assert gb.GBRankNet(n_rounds=2).fit(unclear).evaluate(unclear).intervals["map"][0] > 0
