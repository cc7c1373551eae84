"""Writing measured tables into the docs."""

import re
from pathlib import Path

RESULTS_PAGE = Path(__file__).parent.parent / "docs" / "results.md"


def markdown(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def publish(name: str, table: str, page: Path = RESULTS_PAGE) -> None:
    """Replace what stands between the page's two `<!-- name -->` marks."""
    mark = f"<!-- {name} -->\n"
    text, found = re.subn(f"(?s){mark}.*?{mark}", lambda _: mark + table + mark, page.read_text())
    if found != 1:
        raise SystemExit(f"{page} has no place marked {mark}")
    page.write_text(text)


def publish_rows(name: str, rows: list[dict[str, str]]) -> None:
    """Replace the rows that start as these do, and keep the table's others."""
    lines = RESULTS_PAGE.read_text().split(f"<!-- {name} -->\n")[1].splitlines()[2:]
    old = [dict(zip(rows[0], line[2:-2].split(" | "), strict=True)) for line in lines]
    first = next(iter(rows[0]))
    tables = [{row[first]: table for row in table} for table in (old, rows)]
    newest = tables[0] | tables[1]
    publish(name, markdown([row for key in newest for row in newest[key] if row[first] == key]))
