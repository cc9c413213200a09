"""Ten times the rows: how much more time and memory? Each size runs in a process of its own."""

from common import cache_folder, duration, in_child, print_table

import gbranknet as gb

QUERIES = (1000, 10_000)
CALLS = {
    "load": "gb.load(PATH)",
    "fit, 100 rounds": "gb.GBRankNet(n_rounds=100, num_leaves=31).fit(data)",
    "predict": "model.predict(data)",
    "evaluate": "gb.evaluate(data.y, data.X[:, 0], data.qid)",
    "inspect": "gb.inspect(data)",
}
CHILD = """
import statistics, timeit, gbranknet as gb
data, model = gb.load(PATH), gb.GBRankNet(n_rounds=200).fit(gb.make_ranking(n_features=40))
result["time"] = statistics.median(timeit.repeat(lambda: {call}, number=1, repeat=6)[1:])
"""


def measured(call: str, n_queries: int) -> dict:
    path = cache_folder() / f"scaling-{n_queries}.svmlight"
    if not path.exists():
        gb.write_svmlight(gb.make_ranking(n_queries, (40, 200), 40), path)
    return in_child(f"PATH = {str(path)!r}" + CHILD.format(call=call))


def growth(name: str, idle: int) -> list[str]:
    """Memory is the process's peak, the data included, less that of one with a single query."""
    small, large = (measured(CALLS[name], n_queries) for n_queries in QUERIES)
    memory = (large["peak"] - idle) / (small["peak"] - idle)
    times = small["time"], large["time"]
    return [name, *map(duration, times), f"{times[1] / times[0]:.1f}×", f"{memory:.1f}×"]


if __name__ == "__main__":
    rows = (growth(name, measured(call, 1)["peak"]) for name, call in CALLS.items())
    print_table(["Call", "120,000 rows", "1.2 million", "Time", "Memory"], rows)
