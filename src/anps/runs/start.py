"""Starting and resuming runs."""

from pathlib import Path
from typing import Any, overload

from anps.runs.config_file import config_text
from anps.runs.many_seeds import train_seeds
from anps.runs.one_seed import train_seed
from anps.runs.plan import PathLike, Plan, plan_new, plan_resume
from anps.runs.process import raise_if_interrupted
from anps.runs.progress import Callback, Progress
from anps.runs.results import Run, RunGroup
from anps.runs.store import CONFIG, Folder, Memory, Store, open_run, require_no_run


@overload
def train(env: Any = None, algo: str | None = None, *, seeds: int, **settings: Any) -> RunGroup: ...
@overload
def train(env: Any = None, algo: str | None = None, **settings: Any) -> Run: ...
def train(
    env: Any = None,
    algo: str | None = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Run | RunGroup:
    """Train a policy.

    Args:
        env: An id such as "CartPole-v1", "gymnax/Breakout-MinAtar" or "my_env.py:MyEnv"; a class
            or function that returns an environment; or an environment itself.
        algo: "sv-ppo" (the default) or "ppo".
        out: The run folder. Without it, nothing is written.
        config: A TOML file of settings, which keywords override.
        callback: Called with a `Progress` several times a second.
        **settings: Any setting, such as `steps`, `seed`, `seeds`, `gamma` or `env_kwargs`.

    Returns:
        A `Run`, or with `seeds` a `RunGroup`.
    """
    plan = plan_new(env, config, {"algo": algo, **settings})
    store = Memory() if out is None else Folder(Path(out).expanduser())
    result = execute(plan, store, callback, is_new=True)
    result.detach()
    return result


def resume(
    path: PathLike,
    steps: int | str | None = None,
    *,
    env: Any = None,
    callback: Callback | None = None,
) -> Run | RunGroup:
    """Finish a stopped run, or extend it to `steps` in all.

    Pass `env` again if it was a Python object.
    """
    folder = open_run(path)
    result = execute(plan_resume(folder, env, steps), folder, callback, is_new=False)
    result.detach()
    return result


def execute(plan: Plan, store: Store, callback: Callback | None, *, is_new: bool) -> Run | RunGroup:
    def report(progress: Progress) -> None:
        raise_if_interrupted()
        if callback:
            callback(progress)

    def check_unused() -> None:
        for each in [store, *(member for _, member in members)] if is_new else []:
            require_no_run(each)

    members = plan.members(store)
    text = config_text(plan.config) if store.path else b""
    check_unused()
    with store.locked():
        check_unused()  # Again, in case another process had the lock first.
        if plan.config.run.seeds is None:
            return train_seed(plan.config, plan.source, store, report)
        store.write(CONFIG, text)
        return train_seeds(members, plan.source, store, report)
