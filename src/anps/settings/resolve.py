"""From layers of loose values to one validated configuration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from anps import presets
from anps.errors import UsageError, listed, suggest
from anps.settings.algorithms import AlgorithmSettings
from anps.settings.base import NAMES_ELSEWHERE, advice
from anps.settings.catalogue import ALGORITHM_SETTINGS, owners
from anps.settings.consistency import check_batch, check_replay
from anps.settings.off_policy import ONLINE_ONLY, ReplaySettings
from anps.settings.run import RunSettings
from anps.settings.values import Plugin, as_plugin, tidy_name

_LONGEST_DEFAULT_EVAL_GAP = 1_000_000
_CALMED = {"epsilon_start": "epsilon_end", "warmup_noise": "action_noise"}
# A setting that only one rule reads selects that rule, so that it is never ignored unawares.
_IMPLIED = {
    "commit_every": ("gate", "static"),
    "value_threshold": ("calm_by", "threshold"),
} | dict.fromkeys(["test_share", "test_risk", "max_rejections"], ("gate", "verified"))
_OFFLINE_NAMES = {"cql": "dqn", "td3+bc": "td3", "td3-bc": "td3"}


@dataclass(frozen=True)
class Config:
    """Every setting of a run."""

    env: str
    run: RunSettings
    algorithm: AlgorithmSettings

    @property
    def rounds(self) -> int:
        return -(-self.run.steps // self.algorithm.round_steps)

    @property
    def total_steps(self) -> int:
        return self.rounds * self.algorithm.round_steps

    @property
    def steps_between_evaluations(self) -> int:
        return self.run.eval_every or min(-(-self.run.steps // 10), _LONGEST_DEFAULT_EVAL_GAP)

    @property
    def data(self) -> str | None:
        return getattr(self.algorithm, "data", None)

    def values(self) -> dict[str, Any]:
        """Every setting that has a value."""
        # Kept as "auto", so that a short run, once extended, is not evaluated at every round.
        run = dict(self.run) | {"eval_every": self.run.eval_every or "auto"}
        idle = ONLINE_ONLY if self.data else ()
        names = [name for name in self.algorithm.names() if name not in idle]
        values = plain(run | {name: getattr(self.algorithm, name) for name in names})
        return {name: value for name, value in values.items() if value is not None}

    def with_run(self, **changes: Any) -> Self:
        return replace(self, run=RunSettings.parse(dict(self.run) | changes))

    def with_algorithm(self, **changes: Any) -> Self:
        return replace(self, algorithm=self.algorithm.parse(dict(self.algorithm) | changes))


def merge(
    from_file: Mapping[str, Any], given: Mapping[str, Any], family: str | None = None
) -> dict[str, Any]:
    """The user's own choices, with `given` over the file. Checks every name and value."""
    from_file, given = tidy(from_file), tidy(given)
    chosen = from_file | given
    run = RunSettings.parse(chosen)
    schema = _schema(run.algo)
    outdated = _chosen_by_the_file_for_another(from_file, run, family, "data" in given)
    chosen = {name: value for name, value in from_file.items() if name not in outdated} | given
    for name, value in chosen.items():
        if isinstance(value, dict) and name != "env_kwargs":
            raise UsageError(
                f"There is no section '{name}'. Settings go at the top of the file, and the "
                "environment's arguments under [env_kwargs]."
            )
        _check_name(name, run.algo)
        if name in ONLINE_ONLY and "data" in chosen:
            raise UsageError(f"{name} has no say in a run that learns from data. Leave it unset.")
    schema.parse(chosen)
    return chosen | {"env_kwargs": {**RunSettings.parse(from_file).env_kwargs, **run.env_kwargs}}


def resolve(env: str, family: str, chosen: Mapping[str, Any], fixed_envs: int | None) -> Config:
    """Lay `chosen` over the family's preset.

    `fixed_envs` is the number of environments when the user passed them ready-made.
    """
    run = RunSettings.parse(chosen)
    schema = _schema(run.algo)
    defaults = defaults_for(schema, family, run.preset, has_data="data" in chosen)
    if fixed_envs and "num_envs" not in chosen:
        round_steps = schema.parse(defaults).round_steps
        defaults |= {"num_envs": fixed_envs, "rollout_steps": max(16, round_steps // fixed_envs)}
    run = RunSettings.parse(defaults | dict(chosen))
    if issubclass(schema, ReplaySettings):
        defaults["warmup_steps"] = min(schema.parse(defaults).warmup_steps, run.steps // 5)
    if run.init:  # A policy that has learned something should not go back to random play.
        values = dict(schema.parse(defaults | dict(chosen)))
        defaults |= {first: values[later] for first, later in _CALMED.items() if later in values}
    config = Config(env, run, schema.parse(defaults | dict(chosen)))
    check_batch(config.algorithm)
    check_replay(run.algo, config.algorithm, config.total_steps)
    return config


def defaults_for(
    schema: type[AlgorithmSettings], family: str, preset: str = "default", has_data: bool = False
) -> dict[str, Any]:
    if schema.own_preset:
        values = presets.algorithm_values(family, schema.own_preset, has_data=has_data)
    else:
        values = presets.values(family, preset)
    return {name: value for name, value in values.items() if name not in schema.lacks}


def _chosen_by_the_file_for_another(
    from_file: Mapping[str, Any], run: RunSettings, family: str | None, gives_data: bool
) -> set[str]:
    """A saved run's file spells out every default, and a flag may call for other defaults."""
    algo, preset = (tidy_name(from_file.get(x, getattr(run, x))) for x in ("algo", "preset"))
    names = foreign_names(run.algo) if algo != run.algo else set()
    if preset != run.preset:
        names |= presets.overlaid_names(family)
    old, had_data = _schema(algo), "data" in from_file
    if not from_file.keys() >= {*old.names()} - {"network", "data", *ONLINE_ONLY}:
        return names  # Written by hand, so all that it holds was chosen.
    gains_data = gives_data and not had_data
    if gains_data or (had_data and "data" in names):
        names |= {"steps", *ONLINE_ONLY}  # Its steps counted something else.
    if family and (gains_data or old.own_preset != _schema(run.algo).own_preset):
        defaults = defaults_for(old, family, preset, had_data)
        usual, saved = (dict(old.parse(each)) for each in (defaults, from_file))
        names |= {name for name in usual if usual[name] == saved[name]}
    return names


def plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """With code and paths as the text that names them."""
    named = {name: as_plugin(value) if callable(value) else value for name, value in values.items()}
    return {name: str(x) if isinstance(x, Plugin | Path) else x for name, x in named.items()}


def tidy(layer: Mapping[str, Any]) -> dict[str, Any]:
    tidied: dict[str, Any] = {}
    for key, value in layer.items():
        name = key.strip().lower().replace("-", "_")
        if name in tidied:
            raise UsageError(f"The setting '{name}' is given twice. Keep one.")
        if value is not None:
            tidied[name] = value
    for name, (rule, choice) in _IMPLIED.items():
        if name in tidied:
            tidied.setdefault(rule, choice)
    return tidied


def foreign_names(algo: Any) -> set[str]:
    """The settings that only other algorithms have."""
    own = _schema(RunSettings.parse(tidy({"algo": algo})).algo).names()
    return {name for each in ALGORITHM_SETTINGS.values() for name in each.names()} - {*own}


def _schema(algo: str) -> type[AlgorithmSettings]:
    if algo in _OFFLINE_NAMES.keys() - ALGORITHM_SETTINGS.keys():
        raise UsageError(f"For {algo}, use --algo {_OFFLINE_NAMES[algo]} with --data.")
    if algo not in ALGORITHM_SETTINGS:
        raise UsageError(
            f"There is no algorithm '{algo}'.{suggest(algo, ALGORITHM_SETTINGS)} "
            f"Choose from: {', '.join(ALGORITHM_SETTINGS)}."
        )
    return ALGORITHM_SETTINGS[algo]


def _check_name(name: str, algo: str) -> None:
    known = [*RunSettings.model_fields, *ALGORITHM_SETTINGS[algo].names()]
    if name in known:
        return
    if others := owners(name):
        hint = advice(name, known) if name in NAMES_ELSEWHERE else ""
        raise UsageError(f"'{name}' is a setting of {listed(others)}, not of {algo}.{hint}")
    hint = advice(name, known) or " `anps train --help` lists them all."
    raise UsageError(f"There is no setting '{name}'.{hint}")
