"""From a path that a user gives to the policy files that it means."""

from pathlib import Path

from anps.errors import UsageError
from anps.runs.config_file import read_config
from anps.runs.policy_file import policy_facts
from anps.runs.store import BEST, CONFIG, POLICY, Folder, PathLike, open_run, seed_store
from anps.settings.run import RunSettings


def policy_files(path: PathLike, *, best: bool) -> list[Path]:
    """The file itself, a run's policy, or that of each seed that has one."""
    path, name = Path(path).expanduser(), BEST if best else POLICY
    if path.is_file():
        return [path]
    if (path / name).is_file():
        return [path / name]
    folder = open_run(path)
    run = RunSettings.parse(read_config(path / CONFIG)[1])
    seeds = [seed_store(folder, run.seed + index) for index in range(run.seeds or 0)]
    files = [store.path / name for store in seeds if store.path and store.has(name)]
    if not files:
        raise UsageError(f"{path} has no {name} yet. Finish the run with: anps resume {path}")
    return files


def chosen_policy_file(path: PathLike, *, best: bool = False) -> Path:
    """Among several seeds, that of the one with the highest evaluation."""

    def score(file: Path) -> tuple[bool, float]:
        evaluated = policy_facts(Folder(file.parent), file.name)["eval_return"]
        return evaluated is not None, evaluated or 0.0

    files = policy_files(path, best=best)
    return max(files, key=score) if len(files) > 1 else files[0]
