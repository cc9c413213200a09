"""A comparison as one HTML page that needs nothing else: no script, font or network."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from gbranknet import __version__
from gbranknet.analysis import plots
from gbranknet.analysis.differences import Differences
from gbranknet.analysis.tables import TextTable, in_html
from gbranknet.errors import import_extra
from gbranknet.io.files import PathLike, open_output
from gbranknet.metrics.names import LIST_METRICS

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Ranker comparison</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2327; background: #fff; max-width: 62rem;
       margin: 0 auto; padding: 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem }
.verdict { font-size: 1.2rem; background: #f1f5f4; border-left: 4px solid #2a7f62; padding: .8rem 1rem }
table { border-collapse: collapse; margin-bottom: 1.4rem; font-variant-numeric: tabular-nums }
th, td { text-align: right; white-space: nowrap; padding: .25rem .8rem; border-bottom: 1px solid #dde1e3 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.grid { display: grid; gap: 1rem 2rem; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)) }
figure { margin: 0 } img { width: 100% } figcaption, dt { font-weight: 600 } dd { margin: 0 0 .5rem }
@media (max-width: 44rem) { table { font-size: .72rem } th, td { white-space: normal; overflow-wrap: normal; padding: .25rem } }
</style></head><body>
"""  # noqa: E501


def write_report(comparison: Differences, path: PathLike) -> None:
    tables = [
        b.html() if isinstance(b, TextTable) else f"<p>{in_html(b)}</p>"
        for b in comparison.tables()
    ]
    figures = [_figure(title, draw) for title, draw in _plots(comparison)]
    settings = {"data": comparison.folds.scored.source or "in memory", **comparison.descriptions}
    settings["version"] = f"gbranknet {__version__}"
    parts = [
        _HEAD,
        "<h1>Ranker comparison</h1>",
        f'<p class="verdict">{in_html(comparison.verdict)}</p>',
        f"<p>{in_html(comparison.setting())}</p>",
        "<h2>Figures</h2>",
        *tables,
        "<p>Unless tested by fold, intervals are paired t intervals over the queries, and p comes "
        "from a paired randomisation test, with Holm's correction within each table.</p>",
        f'<h2>Plots</h2><div class="grid">{"".join(figures)}</div>',
        _movers(comparison) if comparison.challengers else "",
        "<h2>Settings</h2><dl>",
        *(f"<dt>{in_html(name)}</dt><dd>{in_html(text)}</dd>" for name, text in settings.items()),
        "</dl></body></html>\n",
    ]
    with open_output(path) as out:
        out.write("\n".join(parts))


def _plots(comparison: Differences) -> Iterator[tuple[str, Callable[..., Any]]]:
    if comparison.challengers:
        yield "Differences, with 95% intervals", partial(plots.plot_differences, comparison)
        yield "Difference on each query", partial(plots.plot_query_differences, comparison)
    if (kind := comparison.evaluator.metrics[0].kind) in LIST_METRICS:
        yield "By cutoff", partial(plots.plot_metric_by_cutoff, comparison, kind)
    yield "By query size", partial(plots.plot_metric_by_query_size, comparison)
    models = {name: result.models[0] for name, result in comparison.results.items()}
    if any(model.training_.stopping for model in models.values()):
        yield "Learning curves, first fold", partial(plots.plot_learning_curves, comparison)
    yield "Calibration of pair probabilities", partial(plots.plot_calibration, comparison)
    for name in [name for name, model in models.items() if model.kind == "trees"][:1]:
        yield f"Features of {name}, first fold", partial(plots.plot_importance, models[name])


def _figure(title: str, draw: Callable[..., Any]) -> str:
    figure = import_extra("matplotlib.figure", "plot").Figure((5.4, 3.5), layout="constrained")
    draw(ax=figure.subplots())
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    title = in_html(title)
    return f'<figure><figcaption>{title}</figcaption><img alt="{title}" src="{source}"></figure>'


def _movers(comparison: Differences) -> str:
    ours, theirs = comparison.challengers[0], comparison.baseline
    values = comparison.per_query.xs(comparison.metric, axis=1)
    gaps = values[ours] - values[theirs]
    lead = gaps if comparison.evaluator.metrics[0].higher_is_better else -gaps
    parts = []
    for title, chosen in [
        ("gained", lead[lead > 0].nlargest(10)),
        ("lost", lead[lead < 0].nsmallest(10)),
    ]:
        rows = [
            [
                str(q),
                f"{values[ours].loc[q]:.4f}",
                f"{values[theirs].loc[q]:.4f}",
                f"{gaps.loc[q]:+.4f}",
            ]
            for q in chosen.index
        ]
        parts.append(TextTable([f"{title} most", ours, theirs, "difference"], rows).html())
    heading = f"<h2>Queries that moved most on {comparison.metric}</h2>"
    return heading + "".join(parts)
