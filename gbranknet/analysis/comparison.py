"""`compare`: several rankers on the same folds, with the evidence for each difference."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gbranknet.analysis.fitting import is_trained
from gbranknet.analysis.folds import Folds, make_folds
from gbranknet.analysis.rankers import NAMED, USUAL
from gbranknet.analysis.significance import LEVEL, holm, paired_difference
from gbranknet.analysis.tables import Displayed, TextTable
from gbranknet.analysis.validation import CrossValidation, evaluator_of, validate_all
from gbranknet.errors import SettingError, unknown
from gbranknet.io.files import PathLike, protect
from gbranknet.metrics.conventions import Conventions
from gbranknet.metrics.evaluator import Evaluator
from gbranknet.training.loading import load_model
from gbranknet.training.procedure import Progress
from gbranknet.training.ranker import Ranker


@dataclass(repr=False)
class Comparison(Displayed):
    """It prints as tables, renders in Jupyter, and has `to_json`, `to_markdown` and `to_latex`.

    Attributes
    ----------
    table : DataFrame
        A row for each metric and ranker. `p` has Holm's correction over the metric's rankers.
    per_query : DataFrame
        A row for each query, and a column for each metric and ranker.
    verdict : str
        One sentence on the first ranker and the first metric.
    results : dict of CrossValidation
    skipped : dict
        Why each ranker that is not in `results` could not take the data.
    """

    folds: Folds
    evaluator: Evaluator
    results: dict[str, CrossValidation]
    skipped: dict[str, str]
    baseline: str
    descriptions: dict[str, str]
    saved: list[str]  # the rankers that came trained

    @property
    def metric(self) -> str:
        return str(self.evaluator.metrics[0])

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.results if name != self.baseline]

    @cached_property
    def per_query(self) -> pd.DataFrame:
        frames = {name: result.pooled.per_query for name, result in self.results.items()}
        return pd.concat(frames, axis=1, names=["ranker", "metric"]).swaplevel(axis=1)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows, weights, folds = [], self.evaluator.query_weights, self.folds.of_queries
        for metric in self.evaluator.metrics:
            values = {n: r.pooled.values_of(str(metric)) for n, r in self.results.items()}
            against = values[self.baseline], weights, metric.higher_is_better, folds
            tests = {n: asdict(paired_difference(values[n], *against)) for n in self.challengers}
            for test, p in zip(tests.values(), holm([t["p"] for t in tests.values()]), strict=True):
                test |= {"p_uncorrected": test["p"], "p": p}
            for name, result in self.results.items():
                row = {"metric": str(metric), "ranker": name, "mean": result.pooled[str(metric)]}
                cost = {"seconds": sum(result.seconds), "trees": np.mean(result.trees)}
                rows.append(row | tests.get(name, {}) | cost)
        table = pd.DataFrame(rows).set_index(["metric", "ranker"])
        return table.astype({name: "Int64" for name in ("wins", "ties", "losses") if name in table})

    @property
    def verdict(self) -> str:
        if not self.challengers:
            return f"Only {self.baseline} could take this data, so there is nothing to compare."
        name = self.challengers[0]
        row = self.table.loc[self.metric].loc[name]
        evidence = f"{row.difference:+.4f}, 95% interval {_interval(row)}, p {_p(row.p, '= ')}"
        if row.p >= LEVEL:
            finding = f"there is no detectable difference between {name} and {self.baseline}"
        else:
            better = (row.difference > 0) == self.evaluator.metrics[0].higher_is_better
            finding = f"{name} ranks {'better' if better else 'worse'} than {self.baseline}"
        return f"On {self.metric}, {finding} ({evidence})."

    def save_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page. It needs the `plot` extra."""
        from gbranknet.analysis.report import write_report

        write_report(self, path)

    def to_dict(self) -> dict[str, Any]:
        rankers: dict[str, Any] = {name: {"skipped": why} for name, why in self.skipped.items()}
        for name, result in self.results.items():
            rows = self.table.xs(name, level="ranker").drop(columns=["seconds", "trees"])
            metrics = {
                metric: {k: v for k, v in row.items() if pd.notna(v)}
                for metric, row in rows.to_dict("index").items()
            }
            rankers[name] = {
                "metrics": metrics,
                "seconds": sum(result.seconds),
                "trees": result.trees,
            }
        return {
            "verdict": self.verdict,
            "baseline": self.baseline,
            "split": self.folds.description,
            "queries": len(self.folds.scored.queries),
            "left_out": self.results[self.baseline].pooled.left_out,
            "rankers": {name: rankers[name] for name in self.descriptions},
            "conventions": asdict(self.evaluator.conventions),
        }

    def blocks(self) -> list[TextTable | str]:
        return [self.setting(), *self.tables(), self.verdict]

    def setting(self) -> str:
        left_out = self.results[self.baseline].pooled.left_out[self.metric]
        return (
            f"{len(self.folds.scored.queries):,} queries ({left_out:,} left out), scored by "
            f"{self.folds.description}. Conventions: {self.evaluator.conventions}."
        )

    def tables(self) -> list[TextTable | str]:
        blocks: list[TextTable | str] = []
        for metric in map(str, self.evaluator.metrics):
            rows = []
            for name, row in self.table.loc[metric].iterrows():
                versus = ["baseline", "", "", ""]
                if name != self.baseline:
                    counts = f"{row.wins:.0f}/{row.ties:.0f}/{row.losses:.0f}"
                    versus = [f"{row.difference:+.4f}", _interval(row), _p(row.p), counts]
                rows.append([name, f"{row['mean']:.4f}", *versus])
            blocks.append(
                TextTable(
                    [metric, "mean", "difference", "95% interval", "p (Holm)", "win/tie/loss"], rows
                )
            )
        costs = [
            [name, f"{sum(r.seconds):.1f}", f"{np.mean(r.trees):.0f}" if any(r.trees) else "-"]
            for name, r in self.results.items()
        ]
        blocks.append(TextTable(["training", "seconds", "trees"], costs))
        blocks += [
            f"On {metric}, {name}'s difference may vary from fold to fold, so it is tested by fold."
            for (metric, name), row in self.table.iterrows()
            if name != self.baseline and row.by_fold
        ]
        blocks += [f"{name} did not run: {why}." for name, why in self.skipped.items()]
        return blocks + [
            f"{name} was trained before; it must not have seen these queries."
            for name in self.saved
        ]


def compare(
    data: Any,
    rankers: Iterable[str | PathLike] | Mapping[str, Ranker | str] = USUAL,
    *,
    add: Iterable[str | PathLike] | Mapping[str, Ranker | str] = (),
    test: Any = None,
    folds: int = 5,
    metrics: str | Iterable[str] | None = None,
    baseline: str | None = None,
    convention: str | Conventions | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Find out which ranker is better on `data`, and whether the difference is real.

    Parameters
    ----------
    data : RankingData, (X, y, qid), files, or a LETOR folder of S1-S5 or Fold1-Fold5
    rankers, add : names and model files, or a dict from your own names to estimators
        By default gbranknet, ranknet, lambdarank and lambdarank-default. The other names are best,
        ranknet-ndcg, ranknet-err, rank_xendcg, regression, linear and neural. An estimator that is
        already trained is scored as it is.
    test : RankingData or files
        Train on all of `data` and score on this, in place of `folds` folds by query.
    metrics : names
        The named rankers stop early on the first, and the verdict is about it.
    baseline : str
        By default lambdarank-default or, without it, the last ranker.
    **options
        For `load`, where `data` is files.
    """
    entries, added = _by_name(rankers), _by_name(add)
    for name in added.keys() & entries.keys():
        if added[name] != entries[name]:
            raise SettingError(f"two rankers are named {name}; pass a dict with your own names")
    entries |= added
    if len(entries) < 2:
        raise SettingError("a comparison needs two rankers or more")
    if baseline is not None and baseline not in entries:
        raise unknown("baseline", baseline, entries)
    for entry in entries.values():
        if not (isinstance(entry, Ranker) or entry in NAMED or os.path.isfile(entry)):
            raise unknown("ranker or model file", entry, NAMED)

    made = make_folds(data, test, folds, seed, threads=n_jobs, **options)
    evaluator = evaluator_of(made, metrics, convention)
    shared = {
        "metric": str(evaluator.metrics[0]),
        "convention": evaluator.conventions,
        "random_state": seed,
        "n_jobs": n_jobs,
    }
    models = {name: _ranker(entry, shared) for name, entry in entries.items()}
    for name, model in models.items():
        size = len(made.scored), len(made.scored.queries)
        if (
            test is None
            and is_trained(model)
            and (model.training_.rows, model.training_.queries) == size
        ):
            raise SettingError(f"{name} was trained on this data; score it on a test set")

    results, failures = validate_all(models, made, evaluator, progress)
    if not results or baseline in failures:
        raise failures[baseline] if baseline else next(iter(failures.values()))
    baseline = baseline or (
        "lambdarank-default" if "lambdarank-default" in results else list(results)[-1]
    )
    skipped = {
        name: str(error).removeprefix(f"{made.scored.source}: ") for name, error in failures.items()
    }
    descriptions = {
        n: NAMED[e][1] if isinstance(e, str) and e in NAMED else repr(models[n])
        for n, e in entries.items()
    }
    saved = [name for name in results if is_trained(models[name])]
    return Comparison(made, evaluator, results, skipped, baseline, descriptions, saved)


def _by_name(rankers: Any) -> dict[str, Any]:
    if isinstance(rankers, Mapping):
        return dict(rankers)
    listed = [rankers] if isinstance(rankers, str | os.PathLike | Ranker) else rankers
    named: dict[str, Any] = {}
    for number, ranker in enumerate(listed, 1):
        twin = isinstance(ranker, Ranker) and str(ranker) in named
        named[f"{ranker} #{number}" if twin else str(ranker)] = ranker
    return named


def _ranker(entry: Any, shared: dict[str, Any]) -> Ranker:
    if isinstance(entry, Ranker):
        return entry
    if entry in NAMED:
        return NAMED[entry][0](**shared)
    protect(entry)
    return load_model(entry)


def _interval(row: pd.Series) -> str:
    return f"{row.low:+.4f} to {row.high:+.4f}"


def _p(p: float, equals: str = "") -> str:
    return "< 0.001" if p < 0.001 else f"{equals}{p:.3f}"
