"""Rounds of training, with some given over to the verified gate's tests."""

import logging
import math
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from anps.algos.verified import Finding, History, Verified, after_test, finding_of
from anps.envs.protocols import Source
from anps.maths.paired import mean_gain
from anps.settings.on_policy import SVPPOSettings
from anps.settings.resolve import Config
from anps.training.collector import DIVERGED, Columns, Rounds, RoundsAround, joined
from anps.training.evaluation import Evaluator
from anps.training.packed import Packed, packed, unpacked
from anps.training.seeding import Stream, key_for, seeds_from
from anps.training.verified_schedule import Match, Schedule

log = logging.getLogger("anps")

_GAIN = ("test_gain", "test_low", "test_high")
_UNTESTED = (
    dict.fromkeys(["commit", "rejected", "restored"], False)
    | dict.fromkeys(["test_episodes", "test_steps"], 0)
    | dict.fromkeys([*_GAIN, "test_horizon"], np.nan)
)


class VerifiedRounds(RoundsAround):
    def __init__(
        self,
        rounds: Rounds,
        algorithm: Verified,
        evaluate: Evaluator,
        config: Config,
        source: Source,
    ) -> None:
        super().__init__(rounds)
        self._inner, self._algorithm, self._evaluate = rounds, algorithm, evaluate
        assert isinstance(config.algorithm, SVPPOSettings)
        self._settings, self._schedule = config.algorithm, Schedule(config, source)
        self._rounds, self._seed = config.rounds, config.run.seed
        self._has_cut_episodes = False

    def advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        """A test is never cut in two, so it may take more rounds than were asked for."""
        history = History._make(x.item() for x in unpacked(state).algorithm.own.history)
        done = steps_done // self._settings.round_steps
        ahead = self._schedule.next_stop(history, done) - done
        state, columns = self._inner.advance(state, progress[: max(1, ahead)], steps_done)

        count = len(columns[DIVERGED])
        sizes: dict[str, Any] = {
            x: columns[x][-1] for x in ("commit_kl", "commit_tv") if x in columns
        }
        untested = _UNTESTED | dict.fromkeys(sizes, np.nan)
        columns |= {name: np.full(count, value) for name, value in untested.items()}
        done, test = done + count, None
        if self._schedule.is_last_call(history, done):
            test = self._schedule.last_test(history, done)
            history = history._replace(closed_at=self._rounds)
        elif columns["provisional_commit"][-1]:
            test = self._schedule.ordinary_test(history, done)
        if done == self._rounds != history.closed_at:
            log.warning(
                f"Seed {self._seed} had no room for a last test, so what it learned since the one "
                "before is not deployed. Resume it with more steps."
            )
        if test is None or columns[DIVERGED].any():
            return state, columns
        state, rounds, outcome = self._run(test, state, history, done)
        outcome |= sizes if outcome["commit"] else {}
        if history.closed_at == self._rounds and outcome["test_gain"] > 0 and not outcome["commit"]:
            self._mention_unproven_gain(*(outcome[x] for x in _GAIN))
        return state, joined([columns, _idle(columns, rounds, outcome)])

    def _run(
        self, test: Match, bundle: Packed, history: History, done: int
    ) -> tuple[Packed, int, dict[str, Any]]:
        state, settings = unpacked(bundle), self._settings
        target = self._algorithm.deployed(state.algorithm, finished=False)
        candidate = self._algorithm.behaviour(state.algorithm)
        seed = seeds_from(key_for(self._seed, Stream.TEST, done), 1)[0]
        old, new = (
            self._evaluate.play(jax.device_put(x), seed, *test) for x in (target, candidate)
        )
        if self._evaluate.shares_envs:
            self.interrupt_episodes()
        gain = mean_gain(np.subtract(new.returns, old.returns), settings.test_risk)
        is_cut = bool(old.capped or new.capped)
        if is_cut and test.horizon < self._evaluate.cap:
            self._mention_cut_episodes(test.horizon)

        lengths = old.lengths + new.lengths
        rounds = math.ceil(sum(lengths) / settings.round_steps)
        resumes_at = self._schedule.resumes_at(done, rounds)
        figures = (test.episodes, sum(lengths), max(lengths), resumes_at, history.closed_at)
        like = state.algorithm.own.history
        history = History._make(np.asarray(x, y.dtype) for x, y in zip(figures, like, strict=True))
        finding = finding_of(gain)
        learned, restored = after_test(state.algorithm, gain, history, settings.max_rejections)
        outcome = dict(zip(_GAIN, gain, strict=True)) | {
            "commit": finding is Finding.BETTER,
            "rejected": finding is Finding.WORSE,
            "restored": restored,
            "test_episodes": test.episodes,
            "test_steps": sum(lengths),
            "test_horizon": test.horizon if is_cut else np.nan,
        }
        return jax.device_put(packed(state._replace(algorithm=learned))), rounds, outcome

    def _mention_unproven_gain(self, gain: float, low: float, high: float) -> None:
        log.warning(
            f"The last candidate of seed {self._seed} gained {gain:,.3g} ({low:,.3g} to "
            f"{high:,.3g}), which may be luck, so it is not deployed. Resume the run with more "
            "steps to test again."
        )

    def _mention_cut_episodes(self, horizon: int) -> None:
        if not self._has_cut_episodes:
            log.warning(
                f"A test of seed {self._seed} had room for only the first {horizon:,} steps of "
                "each episode, and compared those. If the environment has a time limit, declare "
                "it, and every test will play whole episodes."
            )
        self._has_cut_episodes = True


def _idle(like: Columns, rounds: int, last: dict[str, Any]) -> Columns:
    """Rows for rounds without training, of which the last holds these figures."""
    columns = {
        name: np.full(rounds, np.nan if x.dtype.kind == "f" else 0, x.dtype)
        for name, x in like.items()
    }
    for name, value in last.items():
        columns[name][-1] = value
    return columns
