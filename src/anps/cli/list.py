"""Show the algorithms, presets and environments."""

import textwrap
from typing import Any

from anps import presets
from anps.cli.flags import Parser
from anps.labs.catalogue import LABS
from anps.settings.catalogue import ALGORITHM_SETTINGS

_MOST_ROWS = 30


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "text", nargs="?", metavar="TEXT", help="Only environments that contain it."
    )


def run(text: str = "") -> dict[str, Any]:
    from anps.envs.lookup import known_ids

    return {
        "algorithms": {name: schema.__doc__ for name, schema in ALGORITHM_SETTINGS.items()},
        "labs": LABS,
        "families": presets.FAMILIES,
        "presets": presets.PRESETS,
        "environments": {
            suite: [name for name in ids if text.lower() in name.lower()]
            for suite, ids in known_ids().items()
        },
    }


def describe(result: dict[str, Any]) -> str:
    lines = []
    for title in ("algorithms", "labs", "families", "presets"):
        lines += [title.capitalize(), *(f"  {k:<21}{v}" for k, v in result[title].items()), ""]
    for suite, ids in result["environments"].items():
        rows = textwrap.wrap("  ".join(ids) or "none", 96, break_on_hyphens=False)
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS:] = [f"… {len(ids):,} in all. Narrow them with: anps list TEXT"]
        lines += [f"{suite} environments", *(f"  {row}" for row in rows), ""]
    return "\n".join([*lines, "Your own: my_env.py:MyEnv or package.module:factory"])
