"""Finish a stopped run, or extend a finished one."""

from typing import Any

from anps.cli.flags import Parser, add_again, add_hosts
from anps.cli.train import describe, on_every_host, run_on_display

__all__ = ["add_arguments", "describe", "run"]


def add_arguments(parser: Parser) -> None:
    parser.add_argument("path", metavar="DIR", help="The run folder.")
    parser.add_argument("--steps", metavar="N", help="A new total number of steps.")
    parser.add_argument("--data", metavar="DIR", help="The run's dataset, if it has moved.")
    for name in ("env", "network", "gate"):
        add_again(parser, name)
    parser.add_argument("--devices", metavar="N", help="A new number of devices, or `auto`.")
    add_hosts(parser)


def run(
    path: str, steps: str | None = None, env: str | None = None, **again: str
) -> dict[str, Any]:
    def lead() -> dict[str, Any]:
        from anps.runs.plan import plan_resume
        from anps.runs.store import open_run

        folder = open_run(path)
        return run_on_display(plan_resume(folder, env, steps, **again), folder, is_new=False)

    return on_every_host(lead, again)
