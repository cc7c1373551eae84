"""Search for good settings, and write them to a file for --config."""

import shlex
from dataclasses import asdict
from statistics import fmean
from typing import Any

from anps.cli.flags import Parser, add_all_settings, add_ray, add_settings
from anps.cli.repeating import resumed_by_repeating
from anps.runs.process import configure
from anps.settings.run import TuneSettings


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s ENV [--trials N] [--seeds K] [--steps N] [--out DIR] [settings]"
    parser.epilog = (
        "Settings that you give stay fixed. --seeds (2) and --steps are each trial's. Run the "
        "same command again to go on where it stopped, or with more --trials."
    )
    parser.add_argument("env", nargs="?", metavar="ENV", help="The environment.")
    parser.add_argument("--out", metavar="DIR", help="The search's folder. Unset: one in runs/.")
    parser.add_argument("--config", metavar="FILE", help="A TOML file of settings to keep fixed.")
    add_settings(parser, TuneSettings)
    add_ray(parser)
    add_all_settings(parser)


def run(**arguments: Any) -> dict[str, Any]:
    configure()
    from anps.studies.tune import tune

    with resumed_by_repeating():
        result = tune(**arguments)
    return asdict(result) | {"config": str(result.config)}


def describe(result: dict[str, Any]) -> str:
    lines = [
        "Ran {trials} trials: {pruned} were dropped early, and {failed} failed.".format(**result)
    ]
    tuned, defaults = (result["returns"][arm] for arm in ("tuned", "defaults"))
    if result["settings"]:
        is_clear = result["p_value"] < 0.05
        lines += [
            "The best: " + ", ".join(f"{k} = {v}" for k, v in result["settings"].items()),
            f"On {len(tuned)} new seeds it scored {fmean(tuned):,.5g}, and the defaults "
            f"{fmean(defaults):,.5g}" + ("." if is_clear else ": these seeds can't separate them."),
        ]
    else:
        rival = "" if tuned == defaults else f", against {fmean(tuned):,.5g} for the best trial"
        lines.append(f"The defaults stand: on new seeds they scored {fmean(defaults):,.5g}{rival}.")
    return "\n".join([*lines, f"Next: anps train --config {shlex.quote(result['config'])}"])
