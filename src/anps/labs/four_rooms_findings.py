"""What the traces of the Four Rooms lab add up to."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from anps.labs.four_rooms_trace import Trace
from anps.reports.statistics import Estimate, interquartile_mean
from anps.reports.tables import Table, interval

# As shares of the optimal start value.
_FORGETTING, _LEARNED = 0.1, 0.9


def worst_fall(trace: Trace) -> float:
    return float((np.maximum.accumulate(trace.start_value) - trace.start_value).max())


def measure(traces: Mapping[str, Mapping[str, Sequence[Trace]]], best: float) -> dict[str, Any]:
    rows = [
        {"preset": preset, "arm": arm} | _of_arm(seeds, arms["ppo"], best)
        for preset, arms in traces.items()
        for arm, seeds in arms.items()
    ]
    everything = [each for arms in traces.values() for seeds in arms.values() for each in seeds]
    return {"optimal_start_value": best, "arms": rows, "monitor": _of_monitor(everything)}


def tables(data: Mapping[str, Any]) -> dict[str, Table]:
    def row(arm: Mapping[str, Any], cells: dict[str, str]) -> dict[str, str]:
        return {"Preset": arm["preset"], "Arm": arm["arm"]} | cells

    def seeds(arm: Mapping[str, Any]) -> dict[str, str]:
        low, high = arm["forgetting_interval"]
        return {
            "Forgot": f"{arm['forgot']} of {arm['seeds']} ({low:.0%} to {high:.0%})",
            "p against ppo": "" if arm["arm"] == "ppo" else f"{arm['forgetting_p_value']:.2g}",
            "Learned": f"{arm['learned']} of {arm['seeds']}",
            "Final start value": interval(Estimate(**arm["final_start_value"])),
            "Worst fall": f"{np.mean(arm['worst_falls']):.3f}",
        }

    def commits(arm: Mapping[str, Any]) -> dict[str, str]:
        styles = {"commits": ".0f", "mean_gain": ".4f", "mean_distance": ".2f"}
        styles |= {"worse": ".0%", "bound_held": ".0%", "bound_positive": ".0%"}
        return {
            name.replace("_", " ").capitalize(): ""
            if arm[name] is None
            else format(arm[name], style)
            for name, style in styles.items()
        }

    return {
        "By seed": [row(arm, seeds(arm)) for arm in data["arms"]],
        "By commit": [row(arm, commits(arm)) for arm in data["arms"]],
    }


def notes(data: Mapping[str, Any]) -> list[str]:
    sentences = [
        f"The optimal start value is {data['optimal_start_value']:.4f}. A seed forgot if its true "
        f"start value ever fell {_FORGETTING:.0%} of that below its peak, and learned if it ended "
        f"above {_LEARNED:.0%} of it. Brackets are 95% intervals. p is by Fisher's exact test."
    ]
    if monitor := data["monitor"]:
        sentences.append(
            "Over {commits:,} commits, the monitor's estimate of the distance was off by "
            "{mean_error:.3f} on average (bias {bias:+.3f}, correlation {correlation:.2f}).".format(
                **monitor
            )
        )
    return sentences


def _of_arm(seeds: Sequence[Trace], ppo: Sequence[Trace], best: float) -> dict[str, Any]:
    count, finals = len(seeds), np.array([each.start_value[-1] for each in seeds])
    forgot, ppo_forgot = (
        sum(worst_fall(x) >= _FORGETTING * best for x in xs) for xs in (seeds, ppo)
    )
    gain, bound, distance = (
        np.concatenate([getattr(each, name)[each.commit] for each in seeds])
        for name in ("gain", "bound", "distance")
    )
    by_commit = {
        "mean_gain": gain,
        "mean_distance": distance,
        "worse": gain < 0,
        "bound_held": bound <= gain + 1e-9,
        "bound_positive": bound > 0,
    }
    test = stats.fisher_exact([[x, count - x] for x in (forgot, ppo_forgot)])
    return {
        "seeds": count,
        "forgot": forgot,
        "forgetting_interval": list(map(float, stats.binomtest(forgot, count).proportion_ci())),
        "forgetting_p_value": float(test.pvalue),
        "learned": int((finals > _LEARNED * best).sum()),
        "final_start_value": interquartile_mean([finals])._asdict(),
        "worst_falls": [worst_fall(each) for each in seeds],
        "commits": len(gain) / count,
    } | {name: float(x.mean()) if len(x) else None for name, x in by_commit.items()}


def _of_monitor(traces: Sequence[Trace]) -> dict[str, float] | None:
    pairs = np.hstack([[each.distance, each.estimated_distance] for each in traces])
    exact, estimated = pairs[:, np.isfinite(pairs).all(axis=0)]
    if len(set(estimated)) < 2:
        return None
    return {
        "commits": len(exact),
        "bias": float((estimated - exact).mean()),
        "mean_error": float(np.abs(estimated - exact).mean()),
        "correlation": float(np.corrcoef(exact, estimated)[0, 1]),
    }
