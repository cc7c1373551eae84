"""Record a saved policy's episodes as a Minari dataset."""

import itertools
import statistics
from pathlib import Path
from typing import Any

from anps.cli.flags import Parser, add_playing
from anps.runs.process import configure
from anps.settings.run import RecordSettings


def add_arguments(parser: Parser) -> None:
    add_playing(parser, RecordSettings)
    parser.add_argument("--out", metavar="DIR", help="A new folder. Unset: one by the policy.")


def run(
    path: str,
    out: str | None = None,
    best: bool = False,
    env: str | None = None,
    network: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    RecordSettings.parse(options)
    configure()
    from anps.logged.record import record
    from anps.runs.deploy import ready_to_play
    from anps.runs.find_policy import chosen_policy_file

    file = chosen_policy_file(path, best=best)
    policy, env, options = ready_to_play(file, network, env, options)
    return record(policy, env, out or _unused(file.parent), **options)


def describe(result: dict[str, Any]) -> str:
    returns = result["returns"]
    return (
        f"Wrote {result['data']}. Episodes: {len(returns):,}. Steps: {result['steps']:,}. "
        f"Mean return: {statistics.fmean(returns):,.5g}."
    )


def _unused(folder: Path) -> Path:
    paths = (folder / f"recorded-v{version}" for version in itertools.count())
    return next(path for path in paths if not path.exists())
