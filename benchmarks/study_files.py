"""Running studies and groups of seeds. Started again, they repeat no finished work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anps

_ROOT = Path(__file__).parent.parent
RUNS, STUDIES = _ROOT / "runs", _ROOT / "studies"


def run_study(file: str, folder: str, envs: Sequence[str] = (), **settings: Any) -> anps.Study:
    config = STUDIES / f"{file}.toml"
    study = anps.compare(list(envs), config=config, out=RUNS / folder, **settings)
    if study.failures:
        raise SystemExit("\n".join(study.failures))
    return study


def train_or_resume(folder: Path, env: str, algo: str, **settings: Any) -> anps.RunGroup:
    if (folder / "config.toml").exists():
        return anps.resume(folder)
    return anps.train(env, algo, out=folder, **settings)
