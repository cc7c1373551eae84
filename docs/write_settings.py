"""Rewrite the tables in settings.md from the settings' definitions and the presets."""

import json
import sys
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))

from tables import markdown, publish

from anps import presets
from anps.settings.catalogue import ALGORITHM_SETTINGS, all_fields, owners
from anps.settings.off_policy import ONLINE_ONLY
from anps.settings.resolve import defaults_for
from anps.settings.run import RunSettings

PAGE = Path(__file__).with_name("settings.md")
_FAMILIES_OF = {
    **dict.fromkeys(["a2c", "reinforce", "bc"], (*presets.FAMILIES,)),
    "dqn": ("discrete", "tabular", "pixels", "minatar", "atari", "gridworld"),
    "td3 ddpg sac": ("continuous", "pixels", "brax"),
    "sarsa q-learning": ("tabular",),
}
_FIELDS = RunSettings.model_fields | all_fields()


def tables() -> dict[str, str]:
    parts = {"families": _families(), "algorithms": _algorithms(), "reference": _reference()}
    return {name: markdown(rows) for name, rows in parts.items()}


def _defaults(algo: str, family: str, has_data: bool = False) -> dict[str, Any]:
    schema = ALGORITHM_SETTINGS[algo]
    values = defaults_for(schema, family, has_data=has_data)
    whole = dict(RunSettings.parse(values)) | dict(schema.parse(values))
    idle = ONLINE_ONLY if has_data else ()
    return {name: x for name, x in whole.items() if name not in {*schema.lacks, *idle}}


def _default(name: str) -> Any:
    return _defaults([*owners(name), "sv-ppo"][0], "discrete")[name]


def _changes(values: dict[str, Any], usual: dict[str, Any]) -> str:
    return ", ".join(f"`{k} = {json.dumps(v)}`" for k, v in values.items() if v != usual[k])


def _families() -> list[dict[str, str]]:
    usual = _defaults("sv-ppo", "discrete")
    return [
        {
            "Family": f"`{family}`",
            "For": meaning,
            "Defaults that differ": _changes(_defaults("sv-ppo", family), usual),
        }
        for family, meaning in presets.FAMILIES.items()
    ]


def _algorithms() -> list[dict[str, str]]:
    usual, rows = {name: _default(name) for name in _FIELDS}, []
    for algos, (first, *others) in _FAMILIES_OF.items():
        algo = algos.split()[0]
        base = _defaults(algo, first, has_data=algo == "bc")
        changes = {f"`{first}`": _changes(base, usual)}
        changes |= {f"`{x}`": _changes(_defaults(algo, x, algo == "bc"), base) for x in others}
        if algo in ("dqn", "td3"):
            changes[f"`{algo}` with `data`"] = _changes(_defaults(algo, first, has_data=True), base)
        rows += [
            {"Algorithms": f"`{algos.replace(' ', '`, `')}`", "Family": where, "Defaults": text}
            for where, text in changes.items()
            if text
        ]
    return rows


def _reference() -> list[dict[str, str]]:
    rows = []
    for name, field in _FIELDS.items():
        meaning, default = field.description, _default(name)
        if get_origin(field.annotation) is Literal:
            meaning += " One of " + ", ".join(f"`{x}`" for x in get_args(field.annotation)) + "."
        if having := owners(name):
            meaning += _for_whom(having)
        shown = "" if default in (None, {}) else f"`{json.dumps(default)}`"
        rows.append({"Setting": f"`{name}`", "Default": shown, "Meaning": meaning})
    return rows


def _for_whom(having: list[str]) -> str:
    lacking = [algo for algo in ALGORITHM_SETTINGS if algo not in having]
    start, algos = ("Not", lacking) if len(lacking) < len(having) else ("Only", having)
    return f" {start} for `{'`, `'.join(algos)}`." if lacking else ""


if __name__ == "__main__":
    for name, table in tables().items():
        publish(name, table, PAGE)
