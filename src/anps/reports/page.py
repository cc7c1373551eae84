"""One self-contained HTML page, for a run or for a whole study."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from anps.reports import charts
from anps.reports.charts import Chart, Series, line_chart
from anps.reports.digest import Curve, Digest, grouped

if TYPE_CHECKING:
    from anps.reports.comparison import Comparison

_COLUMN_CHARTS = {
    "behaviour_return": (
        "Return while collecting",
        "The behaviour policy's, with its exploration.",
    ),
    "behaviour_length": ("Episode length while collecting", "In steps."),
    "value_drift": ("Value drift", "Above 0, the critic is still catching up."),
    "value_difference": ("Value difference", "Dashed: the gate's threshold, if it has one."),
    "overlap": ("Overlap of target and behaviour", "The lower it is, the less the critic learns."),
    "action_value": ("Action value", "The critic's mean over steps drawn from replay."),
    "epsilon": ("Exploration", "The chance of a random action."),
    "entropy": ("Entropy", "Of the behaviour policy, in nats."),
}


def render_page(
    title: str, runs: Sequence[Digest], comparison: "Comparison | None" = None
) -> bytes:
    colours = {arm: index for index, arm in enumerate(grouped(runs, "arm"))}
    sections = [_section(env, each, colours) for env, each in grouped(runs, "env").items()]
    context = {"title": title, "colours": colours, "sections": sections, "frame": charts}
    if comparison:
        context |= _comparison_context(comparison)
    return template("page.html").render(context).encode(errors="replace")


@cache
def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("anps.reports")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(name)


def _comparison_context(comparison: Comparison) -> dict[str, Any]:
    from anps.reports import tables  # Loads SciPy, which a single run's page does without.

    tasks = [(arm.name, task) for arm in comparison.arms for task in arm.tasks]
    scores = [0, 1, *(score for _, task in tasks for score in task.relative)]

    def percent(score: Any) -> Any:
        return np.interp(score, [min(scores), max(scores)], [1, 99]).round(1).tolist()

    bars: dict[str, list[dict[str, Any]]] = {}
    for arm, task in tasks:
        ends = sorted([percent(0), percent(np.mean(task.relative))])
        bar = {"arm": arm, "ends": ends, "seeds": percent(task.relative)}
        bars.setdefault(task.env, []).append(bar | {"mean": np.mean(task.relative)})
    return {
        "baseline": comparison.baseline,
        "findings": tables.findings(comparison),
        "overall": tables.overall_table(comparison),
        "by_task": tables.task_table(comparison),
        "bars": bars,
        "parity": percent(1),
    }


def _section(env: str, runs: list[Digest], colours: Mapping[str, int]) -> dict[str, Any]:
    arms, last_step = grouped(runs, "arm"), max(run.steps for run in runs)
    evaluated = [
        Series(colours[arm], [run.evaluations for run in each], _steps_of("commit", each[0]))
        for arm, each in arms.items()
    ]
    note = "The policy that is saved. Ticks at the foot: commits, in the first seed."
    drawn = [line_chart("Evaluated return", note, evaluated, last_step)]
    tested = [series for arm, each in arms.items() for series in _tests(each[0], colours[arm])]
    note = (
        "The candidate's gain, in the first seed, with test_risk beyond each end of its bar. "
        "Filled: it was deployed. Ticks at the foot: learning went back."
    )
    drawn.append(line_chart("Tests of the verified gate", note, tested, last_step))
    drawn += [_column_chart(name, arms, colours, last_step) for name in _COLUMN_CHARTS]
    return {
        "env": env,
        "outcomes": {arm: _outcome(each) for arm, each in arms.items()},
        "charts": [chart for chart in drawn if chart],
        "settings": _settings_table(arms),
    }


def _column_chart(
    name: str, arms: Mapping[str, list[Digest]], colours: Mapping[str, int], last_step: int
) -> Chart | None:
    is_difference = name == "value_difference"
    series = [
        Series(
            colours[arm],
            [run.curves[name] for run in runs if name in run.curves],
            level=_threshold(runs[0]) if is_difference else None,
        )
        for arm, runs in arms.items()
    ]
    return line_chart(*_COLUMN_CHARTS[name], series, last_step, logarithmic=is_difference)


def _threshold(run: Digest) -> float | None:
    has_one = run.settings.get("calm_by") == "threshold" and run.settings["gate"] != "static"
    return run.settings["value_threshold"] if has_one else None


def _tests(run: Digest, colour: int) -> list[Series]:
    def bars(chosen: np.ndarray) -> list[Curve]:
        return [Curve(end.steps[chosen], end.values[chosen]) for end in run.tests]

    passed = run.tests[0].values > 0
    return [
        Series(colour, bars(passed), level=0, dots="filled"),
        Series(colour, bars(~passed), _steps_of("restored", run), level=0, dots="hollow"),
    ]


def _steps_of(event: str, run: Digest) -> list[float]:
    shares = run.curves.get(event)
    return [] if shares is None else shares.steps[shares.values > 0].tolist()


def _outcome(runs: list[Digest]) -> str:
    finals = [run.final_return for run in runs if run.finished]
    parts = []
    if finals:
        seeds = f", the mean of {len(finals)} seeds" if len(finals) > 1 else ""
        steps = max(run.steps for run in runs)
        parts.append(f"evaluated return {np.mean(finals):,.5g} after {steps:,} steps{seeds}")
    if len(finals) < len(runs):
        parts.append(f"{len(runs) - len(finals)} of {len(runs)} not finished")
    return "; ".join(parts)


def _settings_table(arms: Mapping[str, list[Digest]]) -> list[dict[str, str]]:
    def cell(name: str, runs: list[Digest]) -> str:
        values = [run.settings[name] for run in runs if name in run.settings]
        texts = (
            x if isinstance(x, str) else json.dumps(x, ensure_ascii=False, default=str)
            for x in values
        )
        return ", ".join(dict.fromkeys(texts))

    names = dict.fromkeys(name for runs in arms.values() for name in runs[0].settings)
    return [{"": name} | {arm: cell(name, runs) for arm, runs in arms.items()} for name in names]
