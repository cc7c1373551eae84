"""Train a policy into a new run folder."""

import itertools
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anps.cli.flags import Parser, add_all_settings, add_hosts
from anps.errors import LostHost, RunError, UsageError
from anps.runs.joining import join_hosts
from anps.runs.process import configure, fail_on_abort, killed_by_signals
from anps.settings.run import HostSettings

if TYPE_CHECKING:
    from anps.runs.plan import Plan
    from anps.runs.store import Folder

_COUNTS = ("tests", "commits", "rejections")


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s ENV [--algo NAME] [--steps N] [--seeds K] [--out DIR] [settings]"
    parser.epilog = "Defaults depend on the environment; each run's config.toml records them."
    parser.add_argument(
        "env",
        nargs="?",
        metavar="ENV",
        help="Such as CartPole-v1, gymnax/Breakout-MinAtar or my_env.py:MyEnv.",
    )
    parser.add_argument("--out", metavar="DIR", help="The run folder. Unset: a new one in runs/.")
    parser.add_argument("--config", metavar="FILE", help="A TOML file of settings. Flags win.")
    add_hosts(parser)
    add_all_settings(parser)


def run(
    env: str | None = None, out: str | None = None, config: str | None = None, **settings: Any
) -> dict[str, Any]:
    def lead() -> dict[str, Any]:
        from anps.runs.plan import plan_new
        from anps.runs.store import Folder

        plan = plan_new(env, config, settings)
        path = Path(out).expanduser() if out else _new_folder(plan)
        plan.require_unused(Folder(path))
        return run_on_display(plan, Folder(path), is_new=True)

    return on_every_host(lead, settings)


def on_every_host(lead: Callable[[], dict[str, Any]], flags: dict[str, Any]) -> dict[str, Any]:
    """Takes the flags about hosts out of `flags`."""
    configure()
    if given := {name: flags.pop(name) for name in HostSettings.model_fields if name in flags}:
        fail_on_abort(f"anps: failed: {LostHost.CAUSE}")  # JAX aborts when a host falls silent.
        with killed_by_signals():
            join_hosts(**given)
    from anps.training.leading import lead_or_follow

    return lead_or_follow(lead) or {"follower": True}


def run_on_display(plan: Plan, folder: Folder, *, is_new: bool) -> dict[str, Any]:
    from anps.cli.display import display
    from anps.runs.start import execute
    from anps.runs.store import CONFIG

    config = plan.config
    seeds = f" × {config.run.seeds} seeds" if config.run.seeds else ""
    unit = "updates from data" if config.data else "steps"
    title = f"{config.run.algo} on {config.env}, {config.total_steps:,} {unit}{seeds}"
    try:
        with display(f"{title}, in {folder.path}") as show:
            return execute(plan, folder, show, is_new=is_new).summary()
    except (KeyboardInterrupt, RunError) as error:
        if folder.has(CONFIG):
            error.add_note(f"\nTo go on from the checkpoint: anps resume {_quoted(folder.path)}")
        raise


def describe(result: dict[str, Any]) -> str:
    if "follower" in result:
        return "Finished. The results are on the first host."
    lines = [
        f"Trained {result['algo']} on {result['env']} for {result['steps']:,} steps "
        f"in {result['seconds']:.1f} s."
    ]
    for each in result.get("runs", [result]):
        counts = "".join(f", {name} {each[name]:,}" for name in _COUNTS if name in each)
        lines.append(f"Seed {each['seed']}: evaluated return {each['eval_return']:,.5g}{counts}.")
    if "runs" in result:
        lines.append(f"Mean over seeds: {result['eval_return']:,.5g}.")
    lines.append(f"The results are in {result['run']}; report.html there has the curves.")
    lines.append(f"Next: anps eval {_quoted(result['run'])}")
    return "\n".join(lines)


def _new_folder(plan: Plan) -> Path:
    from anps.runs.config_file import config_text
    from anps.runs.store import folder_name

    config_text(plan.config)  # Any refusal must come before the folder is made.
    env = folder_name(plan.config.env)
    for number in itertools.count(1):
        path = Path("runs") / f"{env}-{plan.config.run.algo}-{number}"
        try:
            path.mkdir(parents=True)  # Claims the name, even in a race with another command.
        except FileExistsError:
            continue
        except OSError as error:
            raise UsageError(f"Can't create {path}: {error.strerror}. Choose --out.") from None
        break
    return path


def _quoted(path: Path | str) -> str:
    return shlex.quote(str(path))
