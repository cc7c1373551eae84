"""metrics.csv: one row a round. An empty cell is a figure that the round does not have."""

import io
import itertools
import logging

import numpy as np

from anps.runs.store import METRICS, Store, label
from anps.training.collector import Columns

_LEADING = ["round", "steps", "eval_return", "behaviour_return", "behaviour_length", "episodes"]

log = logging.getLogger("anps")


def append_metrics(store: Store, columns: Columns) -> None:
    names = _LEADING + sorted(columns.keys() - _LEADING)
    row = ",".join("%.7g" if columns[name].dtype.kind == "f" else "%d" for name in names) + "\n"
    values = zip(*(columns[name].tolist() for name in names), strict=True)
    text = "".join(row % cells for cells in values).replace("nan", "")
    with store.edit(METRICS) as file:
        header = "" if file.tell() else ",".join(names) + "\n"
        file.write((header + text).encode())


def keep_metrics(store: Store, rounds: int) -> None:
    """Drop the rows written after the checkpoint, since those rounds will run again."""
    with store.edit(METRICS) as file:
        file.seek(0)
        kept = size = 0
        for line in itertools.islice(file, rounds + 1 if rounds else 0):
            if line.endswith(b"\n"):
                kept, size = kept + 1, size + len(line)
        file.truncate(size)
    if 0 < rounds >= kept:
        log.warning("%s lacks rows that it once had; going on without them.", label(store, METRICS))


def read_metrics(content: bytes) -> Columns:
    header, _, body = content.partition(b"\n")
    names = header.decode("utf-8-sig").strip().split(",")
    table = np.empty((0, len(names)))
    if body:
        rows = io.BytesIO(body)
        table = np.loadtxt(
            rows, delimiter=",", ndmin=2, converters=lambda cell: float(cell or "nan")
        )
    columns = dict(zip(names, table.T, strict=True))
    return columns | {
        name: columns[name].astype(np.int64) for name in {"round", "steps"} & {*names}
    }
