"""The one training loop: compiled rounds inside a Python loop, handed on in chunks."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float

from anps.algos.protocol import Algorithm
from anps.algos.registry import algorithm_for
from anps.algos.replayed import ReplayAlgorithm
from anps.algos.verified import Verified
from anps.envs.protocols import HostSource, Source
from anps.errors import RunError
from anps.networks.agent import Agent, map_layers
from anps.settings.resolve import Config
from anps.settings.run import EvalSettings
from anps.training.collector import DIVERGED, Columns, Rounds, TrainState, joined
from anps.training.collectors import collector_for
from anps.training.compiled import make_room
from anps.training.evaluation import Evaluation, Evaluator
from anps.training.leading import LedRounds
from anps.training.packed import Packed, packed, unpacked
from anps.training.replay import Replay
from anps.training.replay_rounds import ReplayRounds
from anps.training.seeding import Stream, key_for, seeds_from
from anps.training.verified_rounds import VerifiedRounds

# Tiny rounds are recorded several at a time, but not if that would keep the user waiting.
_CHUNK_SECONDS = 0.05


class Chunk(NamedTuple):
    """Some rounds' worth of training."""

    state: TrainState
    rounds_done: int
    metrics: Columns
    evaluation: Evaluation | None
    """Of the deployed policy, after the chunk's last round."""
    precedes_failure: bool = False
    """The rounds that finished before one. It is raised when the next chunk is asked for."""


class Driver:
    def __init__(
        self,
        config: Config,
        source: Source,
        algorithm: Algorithm | None = None,
        replay: Replay | None = None,
    ) -> None:
        """An algorithm that learns from `replay` must be given one."""
        make_room()
        self._config = config
        self._algorithm = algorithm or algorithm_for(config.algorithm)
        run = config.run
        evaluation = EvalSettings(
            episodes=run.eval_episodes,
            seed=seeds_from(key_for(run.seed, Stream.PERIODIC_EVALUATION), 1)[0],
            max_steps=run.eval_max_steps,
            # No more copies of a simulator than the user has said that the machine can take.
            num_envs=config.algorithm.num_envs if isinstance(source, HostSource) else None,
        )
        with ExitStack() as resources:
            collector = collector_for(config, source, self._algorithm)
            resources.callback(collector.close)
            self._rounds: Rounds = collector
            if jax.process_count() > 1:
                self._rounds = LedRounds(collector, config, source)
            if replay:
                assert isinstance(self._algorithm, ReplayAlgorithm)
                self._rounds = ReplayRounds(collector, self._algorithm, source, replay)
            self._evaluate = Evaluator(source, evaluation, run.processes)
            resources.callback(self._evaluate.close)
            if isinstance(self._algorithm, Verified):
                self._rounds = VerifiedRounds(
                    self._rounds, self._algorithm, self._evaluate, config, source
                )
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def initial_state(self, agent: Agent | None = None) -> TrainState:
        """With `agent` in place of each new one, if it is given."""
        key = jax.device_put(key_for(self._config.run.seed, Stream.TRAINING))
        state = self._rounds.initial(key)
        return state if agent is None else map_layers(Agent, lambda _: agent, state)

    def deployed(self, state: TrainState, rounds_done: int) -> Agent:
        return self._algorithm.deployed(
            jax.device_put(state.algorithm), finished=rounds_done == self._config.rounds
        )

    def run(self, state: TrainState, rounds_done: int) -> Iterator[Chunk]:
        round_steps = self._config.algorithm.round_steps
        # One value, so that an interruption can never part a state from its metrics.
        latest: tuple[Packed, list[Columns]] = (jax.device_put(packed(state)), [])
        while rounds_done < self._config.rounds:
            first, due = rounds_done, self._next_evaluation(rounds_done)
            progress = self._progress(np.arange(first, min(first + self._rounds.most_rounds, due)))
            latest, deadline = (latest[0], []), time.perf_counter() + _CHUNK_SECONDS
            try:
                while len(progress) and (not latest[1] or time.perf_counter() < deadline):
                    bundle, metrics = self._advance(latest[0], progress, rounds_done * round_steps)
                    latest, count = (bundle, [*latest[1], metrics]), len(metrics["episodes"])
                    progress, rounds_done = progress[count:], rounds_done + count
            except BaseException:
                if latest[1]:
                    yield self._chunk(*latest, first, due=None)._replace(precedes_failure=True)
                raise
            yield self._chunk(*latest, first, due)

    def _advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        state, metrics = self._rounds.advance(state, progress, steps_done)
        for text in filter(np.any, metrics.pop("failure", [])):
            raise RunError(text.tobytes().rstrip(b"\0").decode(errors="replace"))
        if (diverged := metrics.pop(DIVERGED)).any():
            steps = steps_done + (int(diverged.argmax()) + 1) * self._config.algorithm.round_steps
            raise RunError(
                f"By step {steps:,}, the network's weights were no longer finite. Lower "
                "learning_rate, and look for huge rewards or observations."
            )
        return state, metrics

    def _chunk(self, bundle: Packed, tables: list[Columns], first: int, due: int | None) -> Chunk:
        state, metrics = unpacked(bundle), joined(tables)
        rounds = first + 1 + np.arange(len(metrics["episodes"]))
        evaluation = self.evaluation(state, int(rounds[-1])) if due and rounds[-1] >= due else None
        eval_returns = np.full(len(rounds), np.nan)
        eval_returns[-1] = evaluation.mean if evaluation else np.nan
        steps = rounds * self._config.algorithm.round_steps
        metrics |= {"round": rounds, "steps": steps, "eval_return": eval_returns}
        return Chunk(state, int(rounds[-1]), metrics, evaluation)

    def _progress(self, rounds: np.ndarray) -> Float[np.ndarray, " rounds"]:
        # Counted here in 64 bits; the device holds no counter that a long run could overflow.
        return (rounds / self._config.rounds).astype(np.float32)

    def _next_evaluation(self, rounds_done: int) -> int:
        """The first round to reach the next multiple of `eval_every`, or else the last round."""
        round_steps, gap = (
            self._config.algorithm.round_steps,
            self._config.steps_between_evaluations,
        )
        due_step = (rounds_done * round_steps // gap + 1) * gap
        return min(-(-due_step // round_steps), self._config.rounds)

    def evaluation(self, state: TrainState, rounds_done: int) -> Evaluation:
        evaluation = self._evaluate(self.deployed(state, rounds_done))
        if self._evaluate.shares_envs:
            self._rounds.interrupt_episodes()
        return evaluation
