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
