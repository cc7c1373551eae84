"""Rewrite the tables in settings.md from the settings' definitions and the presets."""

import json
import sys
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))

from tables import markdown, publish

from anps import presets
from anps.settings.algorithms import ALGORITHM_SETTINGS
from anps.settings.run import RunSettings

PAGE = Path(__file__).with_name("settings.md")
_FIELDS = RunSettings.model_fields | {
    name: field
    for schema in ALGORITHM_SETTINGS.values()
    for name, field in schema.model_fields.items()
}


def tables() -> dict[str, str]:
    return {"families": markdown(_families()), "reference": markdown(_reference())}


def _default(name: str) -> Any:
    return presets.values("discrete").get(
        name, _FIELDS[name].get_default(call_default_factory=True)
    )


def _families() -> list[dict[str, str]]:
    def changes(family: str) -> str:
        values = {name: field.default for name, field in _FIELDS.items() if name != "env_kwargs"}
        values |= presets.values(family)
        differing = [
            name for name in values if json.dumps(values[name]) != json.dumps(_default(name))
        ]
        return ", ".join(f"`{name} = {json.dumps(values[name])}`" for name in differing)

    return [
        {"Family": f"`{family}`", "For": meaning, "Defaults that differ": changes(family)}
        for family, meaning in presets.FAMILIES.items()
    ]


def _reference() -> list[dict[str, str]]:
    rows = []
    for name, field in _FIELDS.items():
        meaning, default = field.description, _default(name)
        if get_origin(field.annotation) is Literal:
            meaning += " One of " + ", ".join(f"`{x}`" for x in get_args(field.annotation)) + "."
        owners = [algo for algo, it in ALGORITHM_SETTINGS.items() if name in it.model_fields]
        if 0 < len(owners) < len(ALGORITHM_SETTINGS):
            meaning += f" Only for `{'`, `'.join(owners)}`."
        shown = "" if default in (None, {}) else f"`{json.dumps(default)}`"
        rows.append({"Setting": f"`{name}`", "Default": shown, "Meaning": meaning})
    return rows


if __name__ == "__main__":
    for name, table in tables().items():
        publish(name, table, PAGE)
