"""The checkpoint: one file, replaced atomically, from which a run goes on."""

from dataclasses import asdict, dataclass

from anps.runs import formats
from anps.runs.store import CHECKPOINT, METRICS, Store, label
from anps.training.collector import TrainState


@dataclass(frozen=True)
class Tally:
    """How far a run has come."""

    rounds: int = 0
    steps: int = 0
    seconds: float = 0.0
    commits: int | None = None
    eval_return: float | None = None
    data_signature: int | None = None
    """Of the dataset that the run learns from."""


def save_checkpoint(store: Store, state: TrainState, tally: Tally) -> None:
    store.sync(METRICS)  # The rows that the checkpoint counts on must be on disk before it is.
    store.write(CHECKPOINT, formats.pack(state, {"tally": asdict(tally)}))


def load_tally(store: Store) -> Tally:
    if not store.has(CHECKPOINT):
        return Tally()
    with formats.unpacked(store.read(CHECKPOINT), label(store, CHECKPOINT)) as (header, _):
        return Tally(**header["tally"])


def load_state(store: Store, like: TrainState) -> TrainState:
    name = label(store, CHECKPOINT)
    with formats.unpacked(store.read(CHECKPOINT), name) as (_, arrays):
        return formats.fill(like, arrays, name)
