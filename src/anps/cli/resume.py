"""Finish a stopped run, or extend a finished one."""

from typing import Any

from anps.cli.flags import Parser, add_again
from anps.cli.train import describe, run_on_display
from anps.runs.process import configure

__all__ = ["add_arguments", "describe", "run"]


def add_arguments(parser: Parser) -> None:
    parser.add_argument("path", metavar="DIR", help="The run folder.")
    parser.add_argument("--steps", metavar="N", help="A new total number of steps.")
    for name in ("env", "network", "gate"):
        add_again(parser, name)


def run(
    path: str, steps: str | None = None, env: str | None = None, **plugins: str
) -> dict[str, Any]:
    from anps.runs.store import open_run

    folder = open_run(path)
    configure()
    from anps.runs.plan import plan_resume

    return run_on_display(plan_resume(folder, env, steps, **plugins), folder, is_new=False)
