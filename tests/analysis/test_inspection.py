import json

import numpy as np
import pytest
from reference import INPUTS
from scipy import sparse

import gbranknet as gb

CSV = INPUTS / "same" / "clean.csv"


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_matrix])
def test_inspect(make):
    y, qid = np.tile([0, 1, 2, 3], 30), np.repeat(range(30), 4)
    y[:4] = 0
    noise = np.random.default_rng(0).random(120)
    noise[1] = noise[0]
    X = np.c_[noise, np.ones(120), qid, np.where(qid < 20, np.nan, noise), -y]
    found = gb.inspect(
        gb.RankingData.from_arrays(make(X), y, qid, doc_id=[0, 0, 0, *range(3, 120)])
    )
    assert (found.pairs, found.queries_without_pairs) == (29 * 6, 1)
    assert (found.duplicate_ids, found.duplicate_features) == (2, 1)
    assert (found.constant, found.constant_within_queries, found.mostly_missing) == (
        ["f1"],
        ["f2"],
        ["f3"],
    )
    assert (found.likely_leaks, found.labels) == ({"f4": 1}, {"0": 33, "1": 29, "2": 29, "3": 29})


def test_fit_and_inspect_warn(cli):
    warnings = cli("fit", CSV, "--valid", CSV).stderr
    assert "'bm25' alone orders 100.0%" in warnings
    assert "6 query ids are in both" in warnings
    assert "Likely leaks: bm25" in cli("inspect", CSV).stdout
    assert json.loads(cli("inspect", CSV, "--json").stdout)["rows"] == 48
