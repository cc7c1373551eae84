"""The figures of each of the protocol's runs, kept in a file so that seeds can be run in parts."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import anps
from anps.reports.digest import digest

_FILE = Path(__file__).with_name("protocol.csv")


class Score(NamedTuple):
    env: str
    algo: str
    seed: int
    final_return: float
    update_kl: float
    lifespan: float
    settled: float
    """The share of commits that were not forced. NaN for ppo."""


def score_of(run: anps.Run) -> Score:
    whole = digest([run.metrics], run.env, run.algo, run.settings)
    settled = run.metrics["commit_settled"].sum() / run.commits if run.commits else np.nan
    figures = (whole.final_return, whole.update_size, whole.lifespan, settled)
    return Score(run.env, run.algo, run.seed, *(float(f"{each:.6g}") for each in figures))


def kept_scores() -> list[Score]:
    _, *rows = csv.reader(_FILE.read_text().splitlines())
    return [Score(env, algo, int(seed), *map(float, rest)) for env, algo, seed, *rest in rows]


def with_kept(scores: Iterable[Score]) -> list[Score]:
    """These scores, and the kept ones of every other run."""
    return sorted({(x.env, x.algo, x.seed): x for x in [*kept_scores(), *scores]}.values())


def keep(scores: Iterable[Score]) -> None:
    with _FILE.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows([Score._fields, *scores])
