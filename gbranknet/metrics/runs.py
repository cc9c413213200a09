"""`evaluate_run`: TREC's way of measuring."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gbranknet.data.columns import as_text
from gbranknet.data.dataset import RankingData
from gbranknet.errors import DataError, DataWarning
from gbranknet.io.trec import read_qrels, read_run
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.evaluation import Evaluation
from gbranknet.metrics.evaluator import Evaluator
from gbranknet.metrics.names import choose_metrics


def evaluate_run(
    qrels: Any,
    run: Any,
    metrics: str | Iterable[str] | None = None,
    *,
    convention: str | Conventions | None = None,
    **changes: Any,
) -> Evaluation:
    """Measure a run against judgments that it need not cover.

    A document without a judgment has label 0, as has one with a negative judgment. Judged
    documents that the run lacks count in the ideal DCG and in MAP's divisor. A judged query that
    the run lacks scores 0; a query without judgments is left out.

    Parameters
    ----------
    qrels, run : paths or tables
        TREC files, or tables of (qid, doc_id, label) and of (qid, doc_id, score).
    metrics, convention, **changes
        As in `evaluate`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import gbranknet as gb
    >>> qrels = {"qid": [1, 1], "doc_id": ["a", "b"], "label": [1, 1]}
    >>> gb.evaluate_run(qrels, {"qid": [1], "doc_id": ["a"], "score": [0.9]}, "map")
    {'map': 0.5}
    """
    qrels = read_qrels(qrels) if isinstance(qrels, str | os.PathLike) else qrels
    run = read_run(run) if isinstance(run, str | os.PathLike) else run
    qrels, run = _keyed(qrels, "label", "judgments"), _keyed(run, "score", "run")
    judged = run["qid"].isin(set(qrels["qid"]))
    if not judged.any():
        raise DataError("the run and the judgments have no query in common")
    for count, message in [
        (run["qid"][~judged].nunique(), "of the run's queries have no judgments, and are left out"),
        (
            len(set(qrels["qid"]) - set(run["qid"])),
            "judged queries are not in the run, and score 0",
        ),
    ]:
        if count:
            warnings.warn(f"{count:,} {message}", DataWarning, stacklevel=2)
    rows = run[judged].assign(place=np.arange(judged.sum())).merge(qrels, "outer")
    if not (rows["place"].notna() & rows["label"].notna()).any():
        raise DataError(
            "the run and the judgments have no document in common: the run has ids such as "
            f"{run['doc_id'].iloc[0]!r}, and the judgments {qrels['doc_id'].iloc[0]!r}"
        )
    rows = rows.sort_values("place", kind="stable")
    data = RankingData.from_arrays(
        np.empty((len(rows), 0)), rows["label"].fillna(0), rows["qid"], doc_id=rows["doc_id"]
    )
    conventions = Conventions.of(convention, **{"negative_is_zero": True} | changes)
    chosen = choose_metrics(metrics, conventions, data.y)
    retrieved = rows["place"].notna().to_numpy()
    evaluator = Evaluator(data, chosen, conventions, 1.0, None if retrieved.all() else retrieved)
    return Evaluation(evaluator, rows["score"].where(retrieved, 0))


def _keyed(table: Any, value: str, name: str) -> pd.DataFrame:
    keyed = pd.DataFrame({key: as_text(table[key]) for key in ("qid", "doc_id")}, dtype=object)
    if (twice := keyed.duplicated()).any():
        query, document = keyed[twice].iloc[0]
        raise DataError(f"query {query!r} has document {document!r} twice in the {name}")
    return keyed.assign(**{value: np.asarray(table[value])})
