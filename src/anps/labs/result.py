"""What every lab returns, and the page that it leaves in its folder."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from anps.reports.page import template
from anps.reports.tables import Table, as_text
from anps.runs.store import REPORT, Folder

NUMBERS = "numbers.json"


class Findings(NamedTuple):
    title: str
    tables: dict[str, Table]
    notes: list[str]
    figures: dict[str, Figure]
    data: dict[str, Any]


@dataclass(frozen=True)
class LabResult:
    path: Path
    tables: dict[str, Table]
    notes: list[str]
    figures: list[Path]
    data: dict[str, Any]
    """The numbers behind the tables."""

    @property
    def text(self) -> str:
        tables = [f"{title}\n{as_text(table)}" for title, table in self.tables.items()]
        return "\n".join([*tables, *self.notes])


def grid(title: str, rows: int, columns: int, size: tuple[float, float], **sharing: Any) -> Any:
    """A figure and its panels, each of about `size` inches."""
    figure = Figure((size[0] * columns + 1, size[1] * rows + 0.6), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def publish(folder: Folder, findings: Findings) -> LabResult:
    title, tables, notes, figures, data = findings
    folder.write(NUMBERS, json.dumps(data).encode())
    files = [folder.path / f"{name}.png" for name in figures]
    for file, figure in zip(files, figures.values(), strict=True):
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=110)
        folder.write(file.name, image.getvalue())
    page = template("lab.html").render(title=title, tables=tables, notes=notes, figures=files)
    folder.write(REPORT, page.encode())
    return LabResult(folder.path, tables, notes, files, data)
