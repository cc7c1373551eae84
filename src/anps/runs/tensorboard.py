"""A copy of a run's metrics for TensorBoard."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from anps.errors import UsageError, missing_extra
from anps.runs.store import Store
from anps.training.collector import Columns


def require_tensorboard(store: Store) -> None:
    if not importlib.util.find_spec("tensorboardX"):
        raise missing_extra("The tensorboard setting", "tensorboard")
    if not store.path:
        raise UsageError("tensorboard needs a run folder to write in. Pass out=.")


@contextmanager
def tensorboard_log(store: Store, steps_done: int) -> Iterator[Callable[[Columns], None]]:
    """Writes each chunk's means. Points past `steps_done`, from before a crash, are hidden."""
    require_tensorboard(store)
    from tensorboardX import SummaryWriter

    def write(columns: Columns) -> None:
        for name in columns.keys() - {"round", "steps"}:
            if (known := np.isfinite(columns[name])).any():
                writer.add_scalar(name, columns[name][known].mean(), int(columns["steps"][-1]))

    folder = f"{store.path}/tensorboard"
    with closing(SummaryWriter(folder, purge_step=steps_done + 1, flush_secs=10)) as writer:
        yield write
