"""Run an experiment against exact answers, and draw it."""

from typing import Any

from anps.cli.flags import Parser, add_all_settings
from anps.cli.repeating import resumed_by_repeating
from anps.labs.catalogue import LABS, lab
from anps.runs.process import configure


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s NAME [--out DIR] [--seed S] [settings, for four-rooms]"
    parser.epilog = "Run four-rooms again with the same options to go on where it stopped."
    labs = "; ".join(f"{name}: {about}" for name, about in LABS.items())
    parser.add_argument("name", metavar="NAME", help=labs + ".")
    parser.add_argument("--out", metavar="DIR", help="The lab's folder. Unset: runs/NAME.")
    parser.add_argument(
        "--rounds", nargs="+", metavar="N", help="four-rooms: rounds to draw maps of."
    )
    add_all_settings(parser)


def run(**arguments: Any) -> dict[str, Any]:
    configure()
    with resumed_by_repeating():
        result = lab(**arguments)
    paths = {"report": str(result.path / "report.html"), "figures": [*map(str, result.figures)]}
    return {"lab": str(result.path), **paths, **result.data, "text": result.text}


def describe(result: dict[str, Any]) -> str:
    return f"{result['text']}\n\nFigures: {result['report']}"
