"""Play episodes with a saved policy."""

import logging
import statistics
from pathlib import Path
from typing import Any

from anps.cli.flags import Parser, add_setting
from anps.runs.process import configure
from anps.settings.run import EvalSettings


def add_arguments(parser: Parser) -> None:
    parser.add_argument("path", metavar="DIR", help="A run folder, or a policy file.")
    parser.add_argument("--best", action="store_true", help="Use the best policy, not the last.")
    parser.add_argument("--env", help="Another environment with the same spaces.")
    parser.add_argument(
        "--sample", dest="deterministic", action="store_false", help="Sample the actions."
    )
    for name, field in EvalSettings.model_fields.items():
        if name != "deterministic":
            add_setting(parser, name, field)


def run(path: str, best: bool = False, env: str | None = None, **options: Any) -> dict[str, Any]:
    EvalSettings.parse(options)
    configure()
    from anps.runs.deploy import policy_files

    runs = [_evaluate(file, env, options) for file in policy_files(path, best=best)]
    if Path(path).expanduser() in (Path(runs[0]["run"]), Path(runs[0]["policy"])):
        return runs[0]
    return {"run": path, **_scores([x for each in runs for x in each["returns"]]), "runs": runs}


def describe(result: dict[str, Any]) -> str:
    lines = [f"{each['run']}: {_sentence(each)}" for each in result.get("runs", [])]
    return "\n".join([*lines, _sentence(result)])


def _evaluate(file: Path, env: str | None, options: dict[str, Any]) -> dict[str, Any]:
    from anps.runs.deploy import evaluate, load, training_conditions

    trained_on, env_kwargs, max_steps = training_conditions(file)
    if env is None or _last_name(env) == _last_name(trained_on):
        options = {"max_steps": max_steps} | options
        options["env_kwargs"] = env_kwargs | options.get("env_kwargs", {})
    elif env_kwargs and "env_kwargs" not in options:
        logging.getLogger("anps").warning(
            f"{env} is made without the run's arguments, {env_kwargs}."
        )
    result = evaluate(load(file), env or trained_on, **options)
    scores = _scores(result.returns) | {"lengths": result.lengths, "capped": result.capped}
    return {"run": str(file.parent), "policy": str(file), **scores}


def _last_name(env: str) -> str:
    """What stays the same when an environment's file moves, or when it was a Python object."""
    return env.rpartition(":")[2].strip("<>")


def _scores(returns: list[float]) -> dict[str, Any]:
    return {"mean_return": statistics.fmean(returns), "returns": returns}


def _sentence(result: dict[str, Any]) -> str:
    returns = result["returns"]
    return (
        f"Mean return {result['mean_return']:,.5g} over {len(returns):,} episodes "
        f"(standard deviation {statistics.pstdev(returns):,.3g}, "
        f"from {min(returns):,.5g} to {max(returns):,.5g})."
    )
