"""Published data sets. The floors are well under the measured figures and well over chance."""

import json

import numpy as np
import pytest

import gbranknet as gb

SETS = {
    "mq2008": (
        ["mq2008/S1.txt.gz", "mq2008/S2.txt.gz", "mq2008/S3.txt.gz"],
        "mq2008/S5.txt.gz",
        0.68,
    ),
    "mslr": (["mslr/msn1.fold1.train.5k.txt.gz"], "mslr/msn1.fold1.test.5k.txt.gz", 0.3),
    "ohsumed-null": (["ohsumed-null/S1.txt.gz"], "ohsumed/S5.txt.gz", 0.25),
    "yahoo": (["yahoo-sample/rank.train"], "yahoo-sample/rank.test", 0.72),
    "trec-news": (["small/trec_news_2018.train"], "small/trec_news_2018.test", 0.3),
}


@pytest.mark.parametrize("name", SETS)
def test_fit_then_eval(real, cli, name):
    train, test, floor = SETS[name]
    cli("fit", *(real / path for path in train), "-o", "model.txt")
    result = json.loads(cli("eval", "model.txt", real / test, "--json").stdout)
    assert result["metrics"]["ndcg@10"] > floor


@pytest.mark.parametrize(
    ("files", "summary", "missing"),
    [
        ("mq2008/*", "15,211 rows, 784 queries, 46 features", 0),
        ("ohsumed-null/*", "2,570 rows, 21 queries, 45 features", 10_315),
        ("mslr/*", "13,634 rows, 122 queries, 136 features", 0),
        ("yahoo-sample/rank.t*[nt]", "3,773 rows, 251 queries, 300 features", 0),
    ],
)
def test_published_sizes(real, files, summary, missing):
    data = gb.load(sorted(real.glob(files)))
    assert (data.summary(), np.isnan(data.X).sum()) == (summary, missing)
