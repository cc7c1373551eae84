"""metrics.csv: one row a round. An empty cell is a figure that the round does not have."""

import itertools
import logging
from collections.abc import Iterator

import numpy as np

from anps.errors import UsageError
from anps.runs.store import METRICS, Store, label
from anps.training.collector import Columns, joined

_BLOCK_BYTES = 2**22
_COUNTERS = ["round", "steps"]
_LEADING = [*_COUNTERS, "eval_return", "behaviour_return", "behaviour_length", "episodes"]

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


def metric_blocks(store: Store) -> Iterator[Columns]:
    """The table in pieces, so that a long run can be read in little memory."""
    if not store.has(METRICS):
        return
    with store.open(METRICS) as file:
        names = file.readline().decode("utf-8-sig", "replace").strip().split(",")
        # A row with no newline is still being written, or was cut off.
        while rows := [row for row in file.readlines(_BLOCK_BYTES) if row.endswith(b"\n")]:
            try:
                table = np.loadtxt(map(_fill_gaps, rows), delimiter=",", ndmin=2)
                columns = dict(zip(names, table.T, strict=True))
                yield columns | {name: columns[name].astype(np.int64) for name in _COUNTERS}
            except (KeyError, ValueError) as error:
                raise UsageError(f"{label(store, METRICS)} is damaged: {error}") from None


def read_metrics(store: Store) -> Columns:
    return joined(list(metric_blocks(store)))


def _fill_gaps(row: bytes) -> bytes:
    # Twice, because gaps side by side share a comma.
    return (row.rstrip() + b",").replace(b",,", b",nan,").replace(b",,", b",nan,")[:-1]
