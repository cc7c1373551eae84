"""Progress on standard error: live bars on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from anps.runs.progress import Callback, Progress
from anps.settings.resolve import Config

_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def display_for(config: Config, path: Path) -> Iterator[Callback]:
    seeds = f" × {config.run.seeds} seeds" if config.run.seeds else ""
    title = f"{config.run.algo} on {config.env}, {config.total_steps:,} steps{seeds}, in {path}"
    print(title, file=sys.stderr)
    if sys.stderr.isatty():
        with _bars() as show:
            yield show
    else:
        yield _PlainLines()


class _PlainLines:
    def __init__(self) -> None:
        self._last_printed: dict[int, float] = {}

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        last = self._last_printed.setdefault(progress.seed, now)
        if progress.evaluated or now - last >= _SECONDS_BETWEEN_LINES:
            self._last_printed[progress.seed] = now
            figures = (f"{name} {text}" for name, text in _figures(progress).items() if text)
            print("  ".join(figures), file=sys.stderr, flush=True)


@contextmanager
def _bars() -> Iterator[Callback]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=True)
    latest: dict[int, Progress] = {}

    def render() -> Table | Text:
        # Finished seeds give way when there are more than the screen has lines.
        rows = sorted(latest.copy().values(), key=lambda row: row.steps < row.total_steps)
        rows = sorted(rows[-max(1, console.height - 3) :], key=lambda row: row.seed)
        if not rows:
            return Text("Compiling…", style="dim")
        table = Table(box=None, header_style="dim", pad_edge=False, padding=(0, 1, 0, 0))
        table.add_column("", max_width=24)
        for name in _figures(rows[0]):
            table.add_column(name, justify="right", no_wrap=True)
        for row in rows:
            table.add_row(ProgressBar(row.total_steps, row.steps), *_figures(row).values())
        return table

    with Live(console=console, get_renderable=render, refresh_per_second=4):
        yield lambda progress: latest.update({progress.seed: progress})


def _figures(progress: Progress) -> dict[str, str]:
    left = progress.seconds_left
    gate = {} if progress.commits is None else {"commits": f"{progress.commits:,}"}
    return {
        "seed": str(progress.seed),
        "steps": f"{progress.steps:,}",
        "done": f"{100 * progress.steps // progress.total_steps}%",
        "behaviour": _number(progress.behaviour_return, ".5g"),
        "eval": _number(progress.eval_return, ".5g"),
        **gate,
        "steps/s": _number(progress.steps_per_second, ",.0f"),
        "left": "" if left is None else str(timedelta(seconds=round(min(left, 1e10)))),
    }


def _number(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)
