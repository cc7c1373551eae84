"""One seed to train, and the report on one or several."""

from collections.abc import Sequence
from typing import NamedTuple

from anps.envs.protocols import Source
from anps.reports.digest import Digest, digest
from anps.reports.page import render_page
from anps.runs.checkpoint import load_tally
from anps.runs.metrics import metric_blocks
from anps.runs.store import REPORT, Store
from anps.settings.resolve import Config


class Job(NamedTuple):
    config: Config
    source: Source
    store: Store

    def is_finished(self) -> bool:
        return load_tally(self.store).rounds >= self.config.rounds

    def digest(self, arm: str | None = None) -> Digest:
        config = self.config
        return digest(
            metric_blocks(self.store), config.env, arm or config.run.algo, config.values()
        )


def write_report(store: Store, jobs: Sequence[Job]) -> None:
    if store.path:
        title = store.path.resolve().name
        store.write(REPORT, render_page(title, [job.digest() for job in jobs]))
