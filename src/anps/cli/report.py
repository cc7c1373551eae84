"""Write one self-contained HTML page on runs or studies."""

from typing import Any

from anps.cli.flags import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("paths", nargs="+", metavar="DIR", help="Folders to find runs in.")
    parser.add_argument("--out", metavar="FILE.html", help="Unset: report.html in DIR, or here.")


def run(paths: list[str], out: str | None = None) -> dict[str, Any]:
    from anps.studies.report import report

    return {"report": str(report(*paths, out=out))}


def describe(result: dict[str, Any]) -> str:
    return f"Wrote {result['report']}"
