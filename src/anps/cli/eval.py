"""Play episodes with a saved policy, or estimate its return from recorded ones."""

import statistics
from pathlib import Path
from typing import Any

from anps.cli import estimate
from anps.cli.flags import Parser, add_playing, add_setting
from anps.errors import UsageError
from anps.runs.process import configure
from anps.settings.run import EstimateSettings, EvalSettings


def add_arguments(parser: Parser) -> None:
    add_playing(parser, EvalSettings)
    parser.add_argument("--data", metavar="DIR", help="Play nothing: estimate from this dataset.")
    add_setting(parser, "gamma", EstimateSettings.model_fields["gamma"])


def run(
    path: str,
    best: bool = False,
    env: str | None = None,
    network: str | None = None,
    data: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    if data is not None:
        return estimate.run(path, data, best, network, options | ({"env": env} if env else {}))
    if "gamma" in options:
        raise UsageError("--gamma goes with --data. Played episodes' returns are undiscounted.")
    EvalSettings.parse(options)
    configure()
    from anps.runs.find_policy import policy_files

    runs = [_evaluate(file, env, network, options) for file in policy_files(path, best=best)]
    if Path(path).expanduser() in (Path(runs[0]["run"]), Path(runs[0]["policy"])):
        return runs[0]
    return {"run": path, **_scores([x for each in runs for x in each["returns"]]), "runs": runs}


def describe(result: dict[str, Any]) -> str:
    if "estimates" in result:
        return estimate.describe(result)
    lines = [f"{each['run']}: {_sentence(each)}" for each in result.get("runs", [])]
    return "\n".join([*lines, _sentence(result)])


def _evaluate(
    file: Path, env: str | None, network: str | None, options: dict[str, Any]
) -> dict[str, Any]:
    from anps.runs.deploy import evaluate, ready_to_play

    policy, env, options = ready_to_play(file, network, env, options)
    result = evaluate(policy, env, **options)
    scores = _scores(result.returns) | {"lengths": result.lengths, "capped": result.capped}
    return {"run": str(file.parent), "policy": str(file), **scores}


def _scores(returns: list[float]) -> dict[str, Any]:
    return {"mean_return": statistics.fmean(returns), "returns": returns}


def _sentence(result: dict[str, Any]) -> str:
    returns = result["returns"]
    return (
        f"Mean return {result['mean_return']:,.5g} over {len(returns):,} episodes "
        f"(standard deviation {statistics.pstdev(returns):,.3g}, "
        f"from {min(returns):,.5g} to {max(returns):,.5g})."
    )
