"""Progress on standard error: live bars on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from anps.runs.progress import Callback, Progress

_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def display(title: str, study: Path | None = None) -> Iterator[Callback]:
    """Runs go by their seed, or by their place in the folder of a `study`."""
    print(title, file=sys.stderr)
    if sys.stderr.isatty():
        with _bars(study) as show:
            yield show
    else:
        yield _PlainLines(study)


class _PlainLines:
    def __init__(self, study: Path | None) -> None:
        self._study = study
        self._last_printed: dict[Path | None, float] = {}

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        last = self._last_printed.setdefault(progress.path, now)
        is_news = progress.steps == progress.total_steps if self._study else progress.evaluated
        if is_news or now - last >= _SECONDS_BETWEEN_LINES:
            self._last_printed[progress.path] = now
            figures = (
                f"{name} {text}" for name, text in _figures(progress, self._study).items() if text
            )
            with suppress(OSError):  # Training goes on when nobody is reading.
                print("  ".join(figures), file=sys.stderr, flush=True)


@contextmanager
def _bars(study: Path | None) -> Iterator[Callback]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=True)
    latest: dict[Path | None, Progress] = {}

    def render() -> Table | Text:
        # Finished seeds give way when there are more than the screen has lines.
        rows = sorted(latest.copy().values(), key=lambda row: row.steps < row.total_steps)
        rows = sorted(rows[-max(1, console.height - 3) :], key=lambda row: row.seed)
        if not rows:
            return Text("Compiling…", style="dim")
        table = Table(box=None, header_style="dim", pad_edge=False, padding=(0, 1, 0, 0))
        table.add_column("", width=max(4, min(24, console.width - 68)))
        for name in _figures(rows[0], study):
            table.add_column(name, justify="right", no_wrap=True)
        for row in rows:
            table.add_row(ProgressBar(row.total_steps, row.steps), *_figures(row, study).values())
        return table

    with Live(console=console, get_renderable=render, refresh_per_second=4):
        yield lambda progress: latest.update({progress.path: progress})


def _figures(progress: Progress, study: Path | None) -> dict[str, str]:
    left = progress.seconds_left
    time_left = "" if left is None else str(timedelta(seconds=round(min(left, 1e10))))
    done = f"{100 * progress.steps // progress.total_steps}%"
    evaluated = _number(progress.eval_return, ".5g")
    if study and progress.path:
        name = str(progress.path.relative_to(study))
        return {"run": name, "done": done, "eval": evaluated, "left": time_left}
    gate = {} if progress.commits is None else {"commits": f"{progress.commits:,}"}
    return {
        "seed": str(progress.seed),
        "steps": f"{progress.steps:,}",
        "done": done,
        "behaviour": _number(progress.behaviour_return, ".5g"),
        "eval": evaluated,
        **gate,
        "steps/s": _number(progress.steps_per_second, ",.0f"),
        "left": time_left,
    }


def _number(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)
