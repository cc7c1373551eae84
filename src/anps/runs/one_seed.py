"""Training one seed into its store, from the start or from its checkpoint."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from typing import Any

from anps.errors import RunError, UsageError
from anps.runs.checkpoint import Tally, load_state, load_tally, save_checkpoint
from anps.runs.config_file import config_text
from anps.runs.job import Job, write_report
from anps.runs.meter import Meter
from anps.runs.metrics import append_metrics, keep_metrics
from anps.runs.policy_file import policy_facts, save_policy
from anps.runs.process import raise_if_interrupted
from anps.runs.progress import STOP, Callback
from anps.runs.replay_files import ReplayFiles, replay_for
from anps.runs.results import Run
from anps.runs.store import BEST, CHECKPOINT, CONFIG, POLICY, REPORT, Store
from anps.runs.tensorboard import tensorboard_log
from anps.runs.warm_start import starting_agent
from anps.training.collector import Columns, TrainState
from anps.training.driver import Chunk, Driver
from anps.training.evaluation import Evaluation
from anps.training.replay import Replay

log = logging.getLogger("anps")


def train_seed(job: Job, callback: Callback | None) -> Run:
    """The caller holds the store's lock."""
    if not job.is_finished():
        replay = replay_for(job)
        with Driver(job.config, job.source, replay=replay) as driver:
            _Recorder(job, driver, replay).train(callback)
        write_report(job.store, [job])
    elif not job.store.has(REPORT):
        write_report(job.store, [job])
    return Run.of(job.config, job.store)


class _Recorder:
    def __init__(self, job: Job, driver: Driver, replay: Replay | None) -> None:
        self._config, source, store = job
        self._spaces, self._store, self._driver = source.spaces, store, driver
        self._started = time.perf_counter()
        tally = load_tally(store)
        if store.has(CHECKPOINT):
            state = load_state(store, like=driver.initial_state())
        else:
            state = driver.initial_state(starting_agent(self._config))
        if replay and self._config.data:
            tally = _with_signature(tally, replay.signature(), self._config.data)
        is_saved = store.path and not self._config.data
        self._replay = ReplayFiles(store, replay, tally.steps) if replay and is_saved else None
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
            self._mention_if_none_passed()
        except BaseException:
            # Keep every finished round. If the disk is the trouble, the older checkpoint stands.
            with suppress(RunError):
                self._checkpoint()
            raise

    def _run(self, callback: Callback | None, copy: Callable[[Columns], None] | None) -> None:
        state, tally = self._latest
        meter, saved_at = Meter(self._config, self._store.path), time.perf_counter()
        for chunk in self._driver.run(state, tally.rounds):
            self._record(chunk)
            if copy:
                copy(chunk.metrics)
            if chunk.precedes_failure:
                continue
            if time.perf_counter() - saved_at >= self._config.run.checkpoint_seconds:
                self._checkpoint()
                saved_at = time.perf_counter()
            raise_if_interrupted()
            state, tally = self._latest
            if callback and callback(meter.progress(chunk, tally)) is STOP:
                self._score_where_it_stopped(chunk)
                return

    def _mention_if_none_passed(self) -> None:
        if self._config.algorithm.tests_commits and not self._latest[1].commits:
            log.warning(
                f"No candidate has passed the verified gate, so seed {self._config.run.seed} saves "
                "the policy that it began with. The report shows each test."
            )

    def _score_where_it_stopped(self, chunk: Chunk) -> None:
        state, tally = self._latest
        if self._saved_policy_is_newer():
            self._latest = (state, replace(tally, eval_return=self._policy_found["eval_return"]))
        elif not chunk.evaluation:
            evaluation = self._driver.evaluation(state, tally.rounds)
            self._latest = (state, self._evaluated(state, tally, evaluation))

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
        if chunk.evaluation:
            tally = self._evaluated(chunk.state, tally, chunk.evaluation)
        self._latest = (chunk.state, tally)

    def _evaluated(self, state: TrainState, tally: Tally, evaluation: Evaluation) -> Tally:
        tally = replace(tally, eval_return=evaluation.mean)
        if evaluation.mean >= self._best:
            self._save_policy(BEST, state, tally)
            self._best = evaluation.mean
        if evaluation.capped and not self._has_mentioned_cap:
            log.warning(evaluation.cap_notice("eval_max_steps"))
            self._has_mentioned_cap = True
        return tally

    def _checkpoint(self) -> None:
        # The policy first: a checkpoint that says "finished" must never stand beside an older one.
        if not self._saved_policy_is_newer():
            self._save_policy(POLICY, *self._latest)
        with self._replay.saving(self._latest[1].steps) if self._replay else nullcontext():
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


def _with_signature(tally: Tally, signature: int, data: str) -> Tally:
    if tally.data_signature not in (None, signature):
        raise UsageError(
            f"{data} is not the dataset that this run began with. If that has moved, name its new "
            "place with --data. To learn from another, start a new run with --init."
        )
    return replace(tally, data_signature=signature)


def _facts_if_sound(store: Store, name: str) -> dict[str, Any]:
    """A missing or damaged policy does not stop a run, which will write a new one."""
    with suppress(UsageError):
        return policy_facts(store, name) if store.has(name) else {}
    return {}
