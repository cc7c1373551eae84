"""The Four Rooms lab's figures. They follow the seed on which PPO fell furthest."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import Figure

from anps.envs.four_rooms import FourRooms
from anps.labs.four_rooms_findings import worst_fall
from anps.labs.four_rooms_trace import Trace
from anps.labs.result import grid

_MAPS = 6


def draw(
    preset: str,
    arms: Mapping[str, Sequence[Trace]],
    env: FourRooms,
    best: float,
    rounds: Sequence[int],
    first_seed: int,
) -> dict[str, Figure]:
    shown = int(np.argmax([worst_fall(each) for each in arms["ppo"]]))
    one = {arm: seeds[shown] for arm, seeds in arms.items()}
    figures = {"start-value": _start_values(arms, one, best), "commits": _commits(one)}
    rounds = rounds or _telling_rounds(one["ppo"])
    figures |= {f"maps-{arm}": _maps(arm, each, env, rounds) for arm, each in one.items()}
    for figure in figures.values():
        figure.suptitle(f"{figure.get_suptitle()} ({preset} preset, seed {first_seed + shown})")
    return figures


def _start_values(
    arms: Mapping[str, Sequence[Trace]], one: Mapping[str, Trace], best: float
) -> Figure:
    figure, (panels,) = grid("True start value", 1, len(arms), (3.6, 3.2), sharey=True)
    for panel, (arm, shown) in zip(panels, one.items(), strict=True):
        for each in arms[arm]:
            (others,) = panel.step(each.steps / 1e3, each.start_value, "0.75", where="post", lw=0.7)
        (line,) = panel.step(shown.steps / 1e3, shown.start_value, "o-", where="post", ms=3)
        line.set_markevery(shown.commit.tolist())
        optimal = panel.axhline(best, color="black", ls="--", lw=0.8)
        panel.set(title=arm, xlabel="thousand steps")
    labels = ["this seed and its commits", "the other seeds", "optimal"]
    figure.legend([line, others, optimal], labels, loc="outside lower center", ncols=3)
    return figure


def _commits(one: Mapping[str, Trace]) -> Figure:
    figure, panels = grid("At each commit", 3, len(one), (3.6, 2.2), sharex=True, sharey="row")
    for (gains, bounds, distances), (arm, each) in zip(panels.T, one.items(), strict=True):
        at, steps = each.commit, each.steps[each.commit] / 1e3
        gains.vlines(steps, 0, each.gain[at], np.where(each.gain[at] < 0, "C3", "C0"), lw=2)
        bounds.plot(steps, each.bound[at], ".-")
        bounds.set_yscale("symlog", linthresh=0.1)
        distances.plot(steps, each.distance[at], ".-", label="exact")
        if np.isfinite(each.estimated_distance).any():
            distances.plot(steps, each.estimated_distance[at], ".", label="monitor")
        for panel in (gains, bounds):
            panel.axhline(0, color="black", lw=0.6)
        gains.set_title(arm)
        distances.set(xlabel="thousand steps", ylim=(0, 1))
    names = ["true improvement", "its lower bound", "TV(data, next policy)"]
    for panel, name in zip(panels[:, 0], names, strict=True):
        panel.set_ylabel(name)
    panels[-1, -1].legend()
    return figure


def _maps(arm: str, trace: Trace, env: FourRooms, rounds: Sequence[int]) -> Figure:
    error = trace.predicted_values - trace.true_values
    rows = {
        "true value": (trace.true_values, "viridis", Normalize(0, 1)),
        "visits": (trace.visits, "magma", LogNorm(1, trace.visits.max() + 1, clip=True)),
        "predicted value": (trace.predicted_values, "viridis", Normalize(0, 1)),
        "predicted − true": (error, "RdBu_r", CenteredNorm(0, np.abs(error).max() or 1)),
    }
    figure, panels = grid(f"{arm}: the target policy's values", len(rows), len(rounds), (1.7, 1.7))
    for row, (name, (table, colours, scale)) in zip(panels, rows.items(), strict=True):
        for panel, number in zip(row, rounds, strict=True):
            cells = np.ma.masked_all(env.cells.max(axis=0) + 2)
            cells[*env.cells.T] = table[number - 1]
            image = panel.imshow(cells, colours, scale)
            panel.set(xticks=[], yticks=[], facecolor="0.55")
        row[0].set_ylabel(name)
        figure.colorbar(image, ax=row, shrink=0.9, aspect=10)
    for panel, number in zip(panels[0], rounds, strict=True):
        panel.set_title(f"round {number}")
    return figure


def _telling_rounds(ppo: Trace) -> list[int]:
    """The top and the bottom of PPO's worst fall, among evenly spread rounds."""
    bottom = (np.maximum.accumulate(ppo.start_value) - ppo.start_value).argmax()
    top, last = ppo.start_value[: bottom + 1].argmax(), len(ppo.steps)
    # A round's maps show the policy that the round before it left.
    ends = np.minimum([top + 2, bottom + 2], last)
    return sorted({*np.linspace(1, last, _MAPS - 2).astype(int).tolist(), *ends.tolist()})
