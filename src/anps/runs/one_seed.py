"""Training one seed into its store, from the start or from its checkpoint."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from anps.errors import RunError, UsageError
from anps.runs.checkpoint import Tally, load_state, load_tally, save_checkpoint
from anps.runs.config_file import config_text
from anps.runs.job import Job, write_report
from anps.runs.metrics import append_metrics, keep_metrics
from anps.runs.policy_file import policy_facts, save_policy
from anps.runs.process import raise_if_interrupted
from anps.runs.progress import STOP, Callback, Progress
from anps.runs.results import Run
from anps.runs.store import BEST, CHECKPOINT, CONFIG, POLICY, REPORT, Store
from anps.runs.tensorboard import tensorboard_log
from anps.runs.warm_start import starting_agent
from anps.settings.resolve import Config
from anps.training.collector import Columns, TrainState
from anps.training.driver import Chunk, Driver

log = logging.getLogger("anps")


def train_seed(job: Job, callback: Callback | None) -> Run:
    """The caller holds the store's lock."""
    if not job.is_finished():
        with Driver(job.config, job.source) as driver:
            _Recorder(job, driver).train(callback)
        write_report(job.store, [job])
    elif not job.store.has(REPORT):
        write_report(job.store, [job])
    return Run.of(job.config, job.store)


class _Recorder:
    def __init__(self, job: Job, driver: Driver) -> None:
        self._config, source, store = job
        self._spaces, self._store, self._driver = source.spaces, store, driver
        self._started = time.perf_counter()
        tally = load_tally(store)
        if store.has(CHECKPOINT):
            state = load_state(store, like=driver.initial_state())
        else:
            state = driver.initial_state(starting_agent(self._config))
        # One attribute, so that an interruption can never part a state from its tally.
        self._latest: tuple[TrainState, Tally] = (state, tally)
        self._earlier_seconds = tally.seconds
        self._best = _facts_if_sound(store, BEST).get("eval_return", -math.inf)
        self._policy_found = _facts_if_sound(store, POLICY)
        self._has_mentioned_cap = False

    def train(self, callback: Callback | None) -> None:
        tally = self._latest[1]
        if self._store.path:
            self._store.write(CONFIG, config_text(self._config))
        keep_metrics(self._store, tally.rounds)
        if not self._store.has(CHECKPOINT):
            self._checkpoint()
        try:
            with ExitStack() as logs:
                copy = None
                if self._config.run.tensorboard:
                    copy = logs.enter_context(tensorboard_log(self._store, tally.steps))
                self._run(callback, copy)
            self._checkpoint()
        except BaseException:
            # Keep every finished round. If the disk is the trouble, the older checkpoint stands.
            with suppress(RunError):
                self._checkpoint()
            raise

    def _run(self, callback: Callback | None, copy: Callable[[Columns], None] | None) -> None:
        state, tally = self._latest
        meter, saved_at = _Meter(self._config, self._store.path), time.perf_counter()
        for chunk in self._driver.run(state, tally.rounds):
            self._record(chunk)
            if copy:
                copy(chunk.metrics)
            if time.perf_counter() - saved_at >= self._config.run.checkpoint_seconds:
                self._checkpoint()
                saved_at = time.perf_counter()
            raise_if_interrupted()
            state, tally = self._latest
            if callback and callback(meter.progress(chunk, tally)) is STOP:
                score = chunk.evaluation or self._driver.evaluation(state, tally.rounds)
                self._latest, self._policy_found = (
                    (state, replace(tally, eval_return=score.mean)),
                    {},
                )
                return

    def _record(self, chunk: Chunk) -> None:
        tally = replace(
            self._latest[1],
            rounds=chunk.rounds_done,
            steps=int(chunk.metrics["steps"][-1]),
            seconds=self._earlier_seconds + time.perf_counter() - self._started,
        )
        if "commit" in chunk.metrics:
            tally = replace(
                tally, commits=(tally.commits or 0) + int(chunk.metrics["commit"].sum())
            )
        append_metrics(self._store, chunk.metrics)
        if evaluation := chunk.evaluation:
            tally = replace(tally, eval_return=evaluation.mean)
            if evaluation.mean >= self._best:
                self._save_policy(BEST, chunk.state, tally)
                self._best = evaluation.mean
            if evaluation.capped and not self._has_mentioned_cap:
                log.warning(evaluation.cap_notice("eval_max_steps"))
                self._has_mentioned_cap = True
        self._latest = (chunk.state, tally)

    def _checkpoint(self) -> None:
        # The policy first: a checkpoint that says "finished" must never stand beside an older one.
        if not self._saved_policy_is_newer():
            self._save_policy(POLICY, *self._latest)
        save_checkpoint(self._store, *self._latest)

    def _saved_policy_is_newer(self) -> bool:
        """In an extended run, the earlier end's last commit stays ahead until the next commit."""
        tally, saved = self._latest[1], self._policy_found
        no_commit_since = tally.commits is not None and saved.get("commits") == tally.commits
        return no_commit_since and saved["finished"] and tally.rounds < self._config.rounds

    def _save_policy(self, name: str, state: TrainState, tally: Tally) -> None:
        agent = self._driver.deployed(state, tally.rounds)
        facts = {
            "steps": tally.steps,
            "commits": tally.commits,
            "eval_return": tally.eval_return,
            "finished": tally.rounds == self._config.rounds,
        }
        save_policy(self._store, name, agent, self._spaces, self._config, **facts)


def _facts_if_sound(store: Store, name: str) -> dict[str, Any]:
    """A missing or damaged policy does not stop a run, which will write a new one."""
    with suppress(UsageError):
        return policy_facts(store, name) if store.has(name) else {}
    return {}


class _Meter:
    def __init__(self, config: Config, path: Path | None) -> None:
        self._config, self._path = config, path
        self._first: tuple[float, int] | None = None
        self._behaviour_return: float | None = None

    def progress(self, chunk: Chunk, tally: Tally) -> Progress:
        now, episodes = time.perf_counter(), chunk.metrics["episodes"]
        since, steps_then = self._first = self._first or (now, tally.steps)
        if episodes.any():
            total = np.nansum(chunk.metrics["behaviour_return"] * episodes)
            self._behaviour_return = float(total / episodes.sum())
        return Progress(
            path=self._path,
            seed=self._config.run.seed,
            steps=tally.steps,
            total_steps=self._config.total_steps,
            steps_per_second=(tally.steps - steps_then) / (now - since) if now > since else None,
            behaviour_return=self._behaviour_return,
            eval_return=tally.eval_return,
            evaluated=chunk.evaluation is not None,
            commits=tally.commits,
            metrics={name: float(column[-1]) for name, column in chunk.metrics.items()},
        )
