"""What each part of the page shows."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from shoal.learners.classifier.description import ClusterDescription
from shoal.learners.labels import class_name
from shoal.monitor.baselines import BASELINES
from shoal.monitor.summary import Summary
from shoal.pipeline.backtest import Backtest
from shoal.report.charts import Chart, Line
from shoal.report.text import HEADLINES, by_kind, figure, headlines, shown

_SHOWN_CLASSES, _HEAT_ROWS, _HEAT_COLUMNS, _SHOWN_DRIFTS = 12, 16, 20, 200
_LEAST_ANSWERS_A_POINT = 10


class HeatMap(NamedTuple):
    features: list[str]
    leading: list[ClusterDescription]
    """The largest clusters, of as many classes as fit."""
    others: list[ClusterDescription]
    brightest: float


def render_report(backtest: Backtest, source: str, notes: Sequence[str]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(figure=figure, shown=shown, class_name=class_name)
    templates.globals["by_name"] = lambda cluster: {feature.name: feature for feature in cluster.features}
    scores = backtest.scores()
    return templates.get_template("page.html").render(
        source=source,
        notes=notes,
        scores=scores,
        headlines=headlines(scores),
        accuracy=_accuracy(backtest.summary),
        span=backtest.summary.span,
        drifts=backtest.drifts[:_SHOWN_DRIFTS],
        drift_count=len(backtest.drifts),
        confusion=_confusion(backtest.summary, list(scores["classes"])),
        calibration=_calibration(backtest.summary),
        curve=_curve(backtest.summary, scores) if scores["pr_auc"] is not None else None,
        decision=backtest.settings.decision,
        kinds=by_kind(scores["features"]),
        heat=_heat_map(backtest.model.classifier.describe()),
        steps=_steps(scores) if scores.get("forecasts_scored") else None,
    )


def _accuracy(summary: Summary) -> Chart:
    spans = [
        ((place * summary.span + min(summary.rows, (place + 1) * summary.span)) / 2, labelled, right)
        for place, (labelled, *right) in enumerate(summary.timeline.tolist())
        if labelled
    ]
    names = [("Shoal", "model"), *((HEADLINES[name], name) for name in BASELINES)]
    lines = [
        Line(name, style, [(row, right[place] / labelled) for row, labelled, right in spans])
        for place, (name, style) in enumerate(names)
    ]
    return Chart(lines, "Row", summary.rows, width=1080)


def _calibration(summary: Summary) -> Chart:
    points = [
        (confidence / answers, right / answers)
        for answers, confidence, right in summary.calibration.tolist()
        if answers >= _LEAST_ANSWERS_A_POINT
    ]
    lines = [Line("Shoal", "model", points), Line("Perfect", "commonest_label", [(0, 0), (1, 1)])]
    return Chart(lines, "Probability given to the likeliest class", 1.0, height=220)


def _curve(summary: Summary, scores: dict[str, Any]) -> Chart:
    points = summary.ranking.curve(summary.names.index(scores["positive"]))
    marks = [(row["recall"], row["precision"]) for row in scores["thresholds"] if row["flagged"]]
    rows = {name: own["rows"] for name, own in scores["classes"].items()}
    by_chance = rows[scores["positive"]] / sum(rows.values())
    lines = [
        Line("The table's thresholds", "marks", marks),
        Line("Shoal", "model", points),
        Line("At random", "commonest_label", [(0, by_chance), (1, by_chance)]),
    ]
    return Chart(lines, "Recall", 1.0, height=340)


def _steps(scores: dict[str, Any]) -> Chart:
    own = list(enumerate(scores["accuracy_by_step"], 1))
    unchanged = list(enumerate(scores["nothing_changes"]["accuracy_by_step"], 1))
    lines = [Line("Shoal", "model", own), Line("Nothing changes", "last_label", unchanged)]
    return Chart(lines, "Periods ahead", len(own), first=1, height=220)


def _confusion(summary: Summary, commonest: list[str]) -> dict[str, list[int]]:
    """The last column takes the rows that got no answer, and the classes that do not fit."""
    names, columns = summary.names, commonest[:_SHOWN_CLASSES]
    places = {names.index(name): column for column, name in enumerate(columns)}
    rows = {name: [0] * (len(columns) + 1) for name in columns}
    for (truth, predicted), count in summary.confusion.items():
        if truth in places:
            rows[names[truth]][places.get(predicted, -1)] += count
    return rows


def _heat_map(clusters: list[ClusterDescription]) -> HeatMap:
    by_class: dict[str, list[ClusterDescription]] = {}
    weights = Counter[str]()
    for cluster in clusters:
        by_class.setdefault(class_name(cluster.label), []).append(cluster)
        weights.update(
            {feature.name: round(1e4 * feature.relevance * cluster.size) for feature in cluster.features}
        )
    in_turns = filter(None, chain.from_iterable(zip_longest(*by_class.values())))
    chosen = {cluster.number for cluster in list(in_turns)[:_HEAT_ROWS]}
    leading = [cluster for cluster in clusters if cluster.number in chosen]
    return HeatMap(
        [name for name, _ in weights.most_common(_HEAT_COLUMNS)],
        leading,
        [cluster for cluster in clusters if cluster.number not in chosen],
        max((feature.relevance for cluster in leading for feature in cluster.features), default=0) or 1,
    )
