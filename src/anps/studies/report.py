"""One page on any folders of runs."""

from dataclasses import replace
from pathlib import Path

from anps.errors import UsageError
from anps.reports.comparison import compare_arms
from anps.reports.digest import Digest, digest
from anps.reports.page import render_page
from anps.runs.config_file import read_config
from anps.runs.metrics import metric_blocks
from anps.runs.store import CONFIG, METRICS, REPORT, Folder, PathLike
from anps.studies.design import STUDY
from anps.studies.same_settings import NO_EFFECT


def report(*paths: PathLike, out: PathLike | None = None) -> Path:
    """Write one self-contained HTML page on runs, groups of seeds or studies, and return its path.

    Runs that differ only in their seed form one arm, and several arms are compared. The page is
    `out`, or else report.html in the one folder given or in the working directory.
    """
    folders = [Path(path).expanduser() for path in paths]
    found = {run.resolve(): None for folder in folders for run in _runs_under(folder)}
    runs = _with_distinct_arms({folder: _digest(folder) for folder in found})
    default = folders[0] / REPORT if len(folders) == 1 else Path(REPORT)
    page = Path(out).expanduser() if out else default
    if page.suffix not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so name it {page.stem or 'report'}.html.")
    title = ", ".join(folder.resolve().name for folder in folders)
    Folder(page.parent).write(page.name, render_page(title, runs, compare_arms(runs)))
    return page


def _runs_under(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}.")
    runs = sorted(file.parent for file in folder.rglob(METRICS) if file.with_name(CONFIG).exists())
    if not runs:
        raise UsageError(f"{folder} holds no run with a {METRICS}.")
    return runs


def _digest(folder: Path) -> Digest:
    env, settings = read_config(folder / CONFIG)
    if not (env and {"algo", "steps", "seed"} <= settings.keys()):
        raise UsageError(f"{folder / CONFIG} is not the settings file that a run wrote.")
    in_study = len(folder.parents) > 2 and (folder.parents[2] / STUDY).exists()
    arm = folder.parent.name if in_study else settings["algo"]
    return digest(metric_blocks(Folder(folder)), env, arm, settings)


def _with_distinct_arms(runs: dict[Path, Digest]) -> list[Digest]:
    """Runs with other settings never pool as seeds, and a repeated seed never counts twice."""
    kinds: dict[tuple[str, str], dict[str, str]] = {}
    for folder, run in runs.items():
        name = folder.parent.name if folder.name.startswith("seed-") else folder.name
        known = kinds.setdefault((run.env, run.arm), {})
        known.setdefault(_signature(run), name if name not in known.values() else str(folder))

    distinct = {}
    for run in runs.values():
        known = kinds[run.env, run.arm]
        arm = run.arm if len(known) == 1 else f"{run.arm} ({known[_signature(run)]})"
        distinct[run.env, arm, run.settings["seed"]] = replace(run, arm=arm)
    return list(distinct.values())


def _signature(run: Digest) -> str:
    ignored = {"seed", *NO_EFFECT}
    return repr(sorted(item for item in run.settings.items() if item[0] not in ignored))
