"""One query of growing size: the grid against all pairs, and a network's two ways to update."""

from functools import partial

import numpy as np
from common import duration, print_table, race

import gbranknet as gb
from gbranknet.loss.ranknet import LossOptions, RankNetLoss
from gbranknet.model.network import Inputs, Network
from gbranknet.pairs import order
from gbranknet.training.descent import pair_gradients, query_gradient


def loss_of(data: gb.RankingData, pair_weight: str, large_from: int):
    usual, order.LARGE_QUERY = order.LARGE_QUERY, large_from
    loss = RankNetLoss(data, LossOptions(pair_weight=pair_weight))
    order.LARGE_QUERY = usual
    return partial(loss, np.random.default_rng(0).normal(size=len(data)))


def gradient(rows: int) -> list[str]:
    graded, real = (gb.make_ranking(1, rows, 1, grades) for grades in (5, None))
    runners = {
        "graded": loss_of(graded, "gain", 0),
        "real": loss_of(real, "gain", 0),
        "truncated": loss_of(graded, "ndcg", 0),
    }
    if rows > 100_000:
        return [f"{rows:,}", *map(duration, race(runners).values()), "", ""]
    runners["exact"] = loss_of(real, "gain", rows)
    ours, exact = np.array(runners["real"]()), np.array(runners["exact"]())
    error = (np.abs(ours - exact).max(axis=1) / np.abs(exact).max(axis=1)).max()
    return [f"{rows:,}", *map(duration, race(runners, 5).values()), f"{error:.0e}"]


def updates(rows: int) -> list[str]:
    query = gb.make_ranking(1, rows, 136)
    network, rng = Network(Inputs.fit(query.X, query.schema, True), (32,)), np.random.default_rng(0)
    network.randomise(rng)
    given = network, network.inputs(query.X), RankNetLoss(query, LossOptions())
    times = race(
        {
            "pair": lambda: sum(pair_gradients(*given, rng)),
            "query": lambda: query_gradient(*given, 0),
        },
        3,
    )
    return [str(rows), *map(duration, times.values()), f"{times['pair'] / times['query']:.0f}×"]


if __name__ == "__main__":
    header = [
        "Rows",
        "Grid, 5 grades",
        "Grid, real labels",
        "ΔNDCG, truncated",
        "All pairs, real labels",
        "Grid's error",
    ]
    print_table(header, map(gradient, [1000, 2000, 4000, 10_000, 100_000, 1_000_000]))
    print_table(
        ["Rows", "After every pair", "Once a query", "Ratio"], map(updates, [10, 30, 100, 300])
    )
