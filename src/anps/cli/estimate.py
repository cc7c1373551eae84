"""`anps eval --data`: off-policy evaluation."""

from dataclasses import asdict
from typing import Any

from anps.cli.flags import flag_of
from anps.errors import UsageError
from anps.runs.process import configure
from anps.settings.run import EstimateSettings


def run(
    path: str, data: str, best: bool, network: str | None, options: dict[str, Any]
) -> dict[str, Any]:
    for name in options.keys() - EstimateSettings.model_fields.keys():
        raise UsageError(f"With --data nothing is played, so leave out {flag_of(name)}.")
    configure()
    from anps.logged.estimate import estimate
    from anps.runs.deploy import load_as_trained
    from anps.runs.find_policy import chosen_policy_file

    file = chosen_policy_file(path, best=best)
    result = estimate(load_as_trained(file, network), data, **options)
    estimates = {name: each._asdict() for name, each in result.estimates.items()}
    return {"policy": str(file), "data": data, **asdict(result), "estimates": estimates}


def describe(result: dict[str, Any]) -> str:
    lines = [f"Mean return of {result['policy']} by importance sampling, with 95% intervals:"]
    for name, each in result["estimates"].items():
        interval = "" if each["low"] is None else f" ({each['low']:,.5g} to {each['high']:,.5g})"
        lines.append(f"  {name.replace('_', '-'):<14}{each['value']:,.5g}{interval}")
    lines.append(
        f"Effective sample size {result['effective_sample_size']:,.3g} of {result['episodes']:,} "
        f"episodes, whose own mean return is {result['behaviour_return']:,.5g}."
    )
    return "\n".join(lines)
