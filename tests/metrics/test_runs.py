import json

import ir_measures
import pytest
from reference import CLEAN

import gbranknet as gb

CSV = CLEAN.with_suffix(".csv")


def test_runs_and_qrels_agree_with_trec_eval(cli, file):
    cli("fit", CSV, "--rounds", 2, "-o", "m")  # so that many scores tie
    cli("predict", "m", CSV, "--format", "trec", "-o", "run")
    clean = gb.load(CLEAN)
    lines = [
        f"{q} 0 {d} {y:.0f}\n"
        for q, d, y in zip(clean.qid, clean.doc_id, clean.y[::-1], strict=True)
    ]
    qrels = file("".join(lines[3:]) + "31 0 unretrieved 2\n4 0 spam -2\n", "qrels")
    names = {"nDCG@5": "ndcg@5", "AP": "map", "RR": "mrr", "P@3": "precision@3"}
    theirs = ir_measures.pytrec_eval.calc_aggregate(
        list(map(ir_measures.parse_measure, names)),
        ir_measures.read_trec_qrels(str(qrels)),
        ir_measures.read_trec_run("run"),
    )
    expected = pytest.approx({names[str(measure)]: value for measure, value in theirs.items()})
    options = ["--qrels", qrels, "-m", ",".join(names.values()), "--convention", "trec", "--json"]
    for arguments in ["--run", "run"], ["m", CSV], ["--run", "run", "--ties", "row"]:
        assert json.loads(cli("eval", *arguments, *options).stdout)["metrics"] == expected


def test_odd_runs(file):
    qrels = gb.read_qrels(file("a 0 d 1\n\nb 0 d 1\n"))
    with pytest.warns(gb.DataWarning) as caught:
        assert gb.evaluate_run(
            qrels, gb.read_run(file("a Q0 d 1 2 x\nc Q0 d 1 2 x\n", "run")), "mrr"
        ) == {"mrr": 0.5}
    assert len(caught) == 2
    with pytest.raises(gb.DataError, match="twice"):
        gb.evaluate_run(qrels, gb.read_run(file("a Q0 d 1 2 x\n" * 2, "run")))
    with pytest.raises(gb.DataError, match="line 2: expected"):
        gb.read_run(file("a Q0 d 1 2 x\na d 1\n", "run"))
