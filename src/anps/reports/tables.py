"""A comparison as rows of text, the same for the terminal and the page."""

import numpy as np

from anps.reports.comparison import Comparison
from anps.reports.statistics import Estimate

Table = list[dict[str, str]]


def overall_table(comparison: Comparison) -> Table:
    baseline = comparison.baseline
    return [
        {
            "Arm": arm.name,
            f"Interquartile mean, {baseline} = 1": interval(arm.iqm),
            f"Chance of beating {baseline}": interval(arm.improvement),
        }
        for arm in comparison.arms
    ]


def task_table(comparison: Comparison) -> Table:
    return [
        {
            "Environment": task.env,
            "Arm": arm.name,
            "Seeds": str(len(task.returns)),
            "Return": _number(np.mean(task.returns)),
            "Range": f"{_number(min(task.returns))} to {_number(max(task.returns))}",
            "Relative": f"{np.mean(task.relative):.2f}",
            "Worst drop": _number(task.worst_drop),
            "Update KL": _number(task.update_kl, 2),
            "Lifespan": _number(task.lifespan, 2),
        }
        for tasks in zip(*(arm.tasks for arm in comparison.arms), strict=True)
        for arm, task in zip(comparison.arms, tasks, strict=True)
    ]


def findings(comparison: Comparison) -> list[str]:
    sentences = [arm.verdict for arm in comparison.arms if arm.verdict]
    if comparison.left_out:
        left_out = ", ".join(comparison.left_out)
        sentences.append(f"Left out, because some arm has no finished run there: {left_out}.")
    return sentences


def interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    bounds = "" if estimate.low is None else f" ({estimate.low:.2f} to {estimate.high:.2f})"
    return f"{estimate.value:.2f}{bounds}"


def _number(value: float | np.floating | None, digits: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def as_text(table: Table) -> str:
    lines = [list(table[0]), *(list(row.values()) for row in table)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ("  ".join(map(str.ljust, line, widths, strict=True)) for line in lines)
    return "".join(line.rstrip() + "\n" for line in padded)
