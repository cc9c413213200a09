"""The public functions and commands on data of many shapes, each beside its nearest peer.

python benchmarks/breadth.py [fit | metrics | scoring | tables | others | commands]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import duckdb
import lightgbm as lgb
import numpy as np
import pandas as pd
from common import cache_folder, duration, in_child, print_table, race, web_like, web_like_file
from scipy import sparse, stats
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GroupKFold

import gbranknet as gb

Rows = Iterator[list[str]]
QUIET = {"verbosity": -1}


def row(
    case: str, ours: Callable, peer: str, theirs: Callable | None, repeats: int = 5
) -> list[str]:
    times = race({"ours": ours} | ({"peer": theirs} if theirs else {}), repeats)
    versus = (
        [duration(times["peer"]), f"{times['peer'] / times['ours']:.1f}×"] if theirs else ["", ""]
    )
    return [case, duration(times["ours"]), peer, *versus]


def shapes() -> Iterator[tuple[str, gb.RankingData]]:
    yield "2,000 rows", gb.make_ranking()
    yield "40,000 queries of 5 rows", gb.make_ranking(40_000, 5, 20)
    yield "20 queries of 9,000 rows", gb.make_ranking(20, 9000, 20)
    base, rng = gb.make_ranking(1000, 60, 10), np.random.default_rng(0)
    words = (rng.zipf(1.2, (len(base), 30)) % 10**6).ravel()
    bag = sparse.csr_matrix((np.ones(len(words)), (np.arange(len(words)) // 30, words)))
    yield (
        "A million sparse features",
        gb.RankingData.from_arrays(sparse.hstack([base.X, bag]), base.y, base.qid),
    )
    frame = pd.DataFrame(base.X).add_prefix("f")
    kinds = frame.iloc[:, :5].mul(9).round().astype(int).astype("category").add_prefix("kind ")
    yield (
        "5 categories among 15 features",
        gb.RankingData.from_arrays(frame.join(kinds), base.y, base.qid),
    )


def fit() -> Rows:
    def lambdarank(data: gb.RankingData) -> None:
        categories = data.schema.categorical_columns or "auto"
        dataset = lgb.Dataset(
            data.X, data.y, group=data.queries.sizes, categorical_feature=categories
        )
        lgb.train({"objective": "lambdarank", **QUIET}, dataset, 100)

    model = gb.GBRankNet(n_rounds=100)
    for name, data in shapes():
        yield row(
            f"100 rounds: {name}",
            partial(model.fit, data),
            "lambdarank",
            partial(lambdarank, data),
            3,
        )
    real = gb.make_ranking(1000, (40, 200), 20, None)
    ranked = replace(real, y=np.floor(stats.rankdata(real.y) * 30 / len(real)))
    yield row(
        "100 rounds: real-valued labels",
        partial(model.fit, real),
        "lambdarank, 31 grades",
        partial(lambdarank, ranked),
        3,
    )

    # With one feature of two bins and a stump, a round is little but its gradient.
    data = gb.make_ranking(2000, (40, 200), 1)
    params = {"num_leaves": 2, "max_bin": 2, **QUIET}
    dataset = lgb.Dataset(data.X, data.y, group=data.queries.sizes, params=params)
    scores = np.random.default_rng(0).normal(size=len(data))
    dataset.set_init_score(scores)
    for weight in ("none", "gain", "ndcg", "err"):
        ours, theirs = (
            lgb.Booster(params | {"objective": name}, dataset) for name in ("none", "lambdarank")
        )
        update = partial(ours.update, fobj=gb.RankNetObjective(pair_weight=weight))
        yield row(f"A stump's round, pair weight {weight}", update, "lambdarank", theirs.update, 30)


def metrics() -> Rows:
    for queries, size in [(2000, (40, 200)), (40_000, 5), (20, 9000)]:
        data = gb.make_ranking(queries, size, 1)
        scores = data.X[:, 0].copy()
        dataset = lgb.Dataset(
            data.X, data.y, group=data.queries.sizes, init_score=scores, params=QUIET
        )
        for name in ("ndcg", "map"):
            booster = lgb.Booster(
                {"objective": "lambdarank", "metric": name, "eval_at": [10], **QUIET}, dataset
            )
            ours = partial(gb.feval(f"{name}@10"), scores, dataset)
            yield row(
                f"feval {name}@10, {queries:,} queries", ours, "built in", booster.eval_train, 30
            )
    data = gb.make_ranking(2000, (40, 200), 1)
    evaluate = partial(gb.evaluate, data.y, data.X[:, 0], data.qid)
    for name in ("err@10", "mrr", "precision@10", "pair_accuracy", "spearman", "ranknet_cost"):
        yield row(f"evaluate {name}", partial(evaluate, name), "", None)
    # ranx changes numba's threading, so it gets a process of its own.
    times = in_child(
        f"import sys; sys.path.insert(0, {os.path.dirname(__file__)!r})\n"
        "import common, gbranknet as gb, pandas as pd, ranx\n"
        "d = gb.make_ranking(2000, (40, 200), 1)\n"
        "f = pd.DataFrame({'q_id': d.qid, 'doc_id': range(len(d))}).astype(str).astype(object)\n"
        "qrels = ranx.Qrels.from_df(f.assign(score=d.y.astype(int))[d.y > 0])\n"
        "run = ranx.Run.from_df(f.assign(score=d.X[:, 0]))\n"
        "result = common.race({\n"
        "    'ours': lambda: gb.evaluate(d.y, d.X[:, 0], d.qid, 'ndcg@10,map,mrr'),\n"
        "    'ranx': lambda: ranx.evaluate(qrels, run, ['ndcg_burges@10', 'map', 'mrr'])})"
    )
    ratio = f"{times['ranx'] / times['ours']:.1f}×"
    yield [
        "evaluate ndcg@10, map and mrr",
        duration(times["ours"]),
        "ranx, already loaded",
        duration(times["ranx"]),
        ratio,
    ]


def scoring() -> Rows:
    data, new = web_like(600), web_like(1000, 1).X
    for leaves in (15, 31, 255):
        model = gb.GBRankNet(n_rounds=200, num_leaves=leaves).fit(data)
        for rows, repeats in [(len(new), 3), (100, 100), (1, 300)]:
            ours, theirs = (partial(m.predict, new[:rows]) for m in (model, model.booster_))
            yield row(
                f"predict {rows:,} rows, {leaves} leaves", ours, "Booster.predict", theirs, repeats
            )


def tables() -> Rows:
    data = web_like()
    frame = pd.DataFrame(data.X, columns=data.feature_names).assign(qid=data.qid, label=data.y)
    csv, parquet = (str(cache_folder() / f"web.{suffix}") for suffix in ("csv", "parquet"))
    duckdb.from_df(frame).write_csv(csv)
    frame.to_parquet(parquet)
    yield row(
        "load CSV", partial(gb.load, csv), "DuckDB", lambda: duckdb.read_csv(csv).fetchnumpy()
    )
    yield row(
        "load Parquet",
        partial(gb.load, parquet),
        "pandas.read_parquet",
        partial(pd.read_parquet, parquet),
        9,
    )


def others() -> Rows:
    data, path = (
        gb.make_ranking(1000, (40, 80), 40, random_state=5),
        str(cache_folder() / "other.txt"),
    )
    yield row(
        "write_svmlight",
        partial(gb.write_svmlight, data, path),
        "scikit-learn",
        partial(dump_svmlight_file, data.X, data.y, path, query_id=data.qid),
        1,
    )
    splits = partial(GroupKFold().split, data.X, groups=data.qid)
    yield row("query_folds", partial(gb.query_folds, data.qid), "GroupKFold", lambda: [*splits()])

    def lightgbm_cv() -> None:
        dataset = lgb.Dataset(data.X, data.y, group=data.queries.sizes)
        lgb.cv({"objective": "lambdarank", **QUIET}, dataset, 100)

    validate = partial(gb.cross_validate, data, gb.GBRankNet(n_rounds=100))
    yield row("cross_validate, 100 rounds", validate, "lgb.cv", lightgbm_cv, 3)
    model = gb.GBRankNet(n_rounds=200).fit(data).calibrate(data)
    yield row("save", partial(model.save, path), "", None)
    reopen = partial(lgb.Booster, model_file=path)
    yield row("load_model", partial(gb.load_model, path), "lgb.Booster", reopen)
    run = pd.DataFrame({"qid": data.qid, "doc_id": range(len(data)), "score": data.X[:, 0]})
    for name, call in {
        "rank": partial(model.rank, data, k=10),
        "evaluate_run": partial(gb.evaluate_run, run.assign(label=data.y), run),
        "inspect": partial(gb.inspect, data),
        "explain": partial(gb.explain, model, data, 1),
        "importance": partial(gb.importance, model, data),
        "10 rounds of a linear model": partial(gb.LinearRankNet(n_rounds=10).fit, data),
        "10 rounds of a network": partial(gb.NeuralRankNet(n_rounds=10).fit, data),
    }.items():
        yield row(name, call, "", None, 3)


def commands() -> Rows:
    def run(*arguments: object, **env: str) -> Callable:
        command = [sys.executable, *map(str, arguments)]
        return partial(
            subprocess.run, command, check=True, capture_output=True, env=os.environ | env
        )

    def cold() -> None:
        with tempfile.TemporaryDirectory() as cache:
            run(*fit_sample, NUMBA_CACHE_DIR=cache)()

    model, sample = cache_folder() / "model.txt", "data/sample.svmlight"
    fit_sample = "-m", "gbranknet", "fit", sample, "-o", model
    imports = run("-c", "import click, lightgbm, numba, numpy, pandas, scipy, sklearn")
    yield row("fit, the sample", run(*fit_sample), "importing the dependencies", imports)
    yield row("the same, compiling", cold, "the warm run", run(*fit_sample), 3)
    for name, path in [("the sample", sample), ("244,000 rows", web_like_file())]:
        run("-m", "gbranknet", "fit", path, "-o", model, "--rounds", 200)()
        for command in [
            ["inspect", path],
            *([c, model, path] for c in ("predict", "eval", "explain")),
        ]:
            yield row(f"{command[0]}, {name}", run("-m", "gbranknet", *command), "", None, 1)
    yield row("export", run("-m", "gbranknet", "export", model, "--to", "solr"), "", None, 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (fit, metrics, scoring, tables, others, commands)}
    for wanted in sys.argv[1:] or parts:
        print_table(["Case", "gbranknet", "Peer", "Its time", "Ratio"], parts[wanted]())
