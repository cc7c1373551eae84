"""Find, in seconds, what would spoil training on an environment."""

import textwrap
from typing import Any

from anps.cli.flags import Parser, add_settings
from anps.runs.process import configure
from anps.settings.run import CheckSettings


def add_arguments(parser: Parser) -> None:
    parser.epilog = "It exits with 1 if it finds a problem, and with 0 for warnings alone."
    parser.add_argument("env", metavar="ENV", help="Such as CartPole-v1 or my_env.py:MyEnv.")
    add_settings(parser, CheckSettings)


def run(env: str, **options: Any) -> dict[str, Any]:
    configure()
    from anps.checking.check import check

    checkup = check(env, **options)
    findings = [finding._asdict() for finding in checkup.findings]
    return {"env": checkup.env, "ok": checkup.ok, "facts": checkup.facts, "findings": findings}


def describe(result: dict[str, Any]) -> str:
    lines = [result["env"], *(f"  {name:<14}{fact}" for name, fact in result["facts"].items())]
    for each in result["findings"]:
        lines += ["", textwrap.fill(f"{each['level'].capitalize()}: {each['message']}", 100)]
        lines += [textwrap.fill(each["fix"], 100, initial_indent="  Fix: ", subsequent_indent="  ")]
    verdict = "No problems found." if result["ok"] else "Fix the problems before training."
    return "\n".join([*lines, "", verdict])
