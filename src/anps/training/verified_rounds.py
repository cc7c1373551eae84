"""Rounds of training, with some given over to the verified gate's tests."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from anps.algos.verified import Finding, History, Verified, after_test, finding_of
from anps.maths.paired import Gain, mean_gain
from anps.settings.consistency import FEWEST_TEST_EPISODES, LONGEST_TEST
from anps.settings.on_policy import SVPPOSettings
from anps.settings.resolve import Config
from anps.training.collector import DIVERGED, Columns, Rounds, RoundsAround, joined
from anps.training.evaluation import Evaluator
from anps.training.packed import Packed, packed, unpacked
from anps.training.seeding import Stream, key_for, seeds_from

# The tests' share of the steps is spread over about this many, if their episodes are short enough.
_TESTS = 20
_MOST_EPISODES = 256
# Without a time limit, the last test allows for episodes this many times as long as any so far.
_HEADROOM = 4
_NO_FINDING = dict.fromkeys(["commit", "rejected", "restored"], False)
_NO_COST = dict.fromkeys(["test_episodes", "test_steps"], 0)
_NO_GAIN = dict.fromkeys(["test_gain", "test_low", "test_high"], np.nan)


class _Test(NamedTuple):
    """Fixed before any of its episodes is played, as its error rate requires."""

    episodes: int
    """For each of the two policies."""
    most_rounds: int


class VerifiedRounds(RoundsAround):
    def __init__(
        self, rounds: Rounds, algorithm: Verified, evaluate: Evaluator, config: Config
    ) -> None:
        super().__init__(rounds)
        self._inner, self._algorithm, self._evaluate = rounds, algorithm, evaluate
        assert isinstance(config.algorithm, SVPPOSettings)
        self._settings = config.algorithm
        self._rounds, self._seed = config.rounds, config.run.seed
        self._steps_a_test = self._settings.test_share * config.total_steps / _TESTS

    def advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        """A test is never cut in two, so it may take more rounds than were asked for."""
        history = History._make(x.item() for x in unpacked(state).algorithm.own.history)
        done = steps_done // self._settings.round_steps
        last_call = self._rounds - self._last_test(history).most_rounds
        stop = self._rounds if history.closed_at == self._rounds else last_call
        ahead = min(stop, history.resumes_at if self._has_room(history, done) else stop) - done
        state, columns = self._inner.advance(state, progress[: max(1, ahead)], steps_done)

        count = len(columns[DIVERGED])
        sizes: dict[str, Any] = {
            x: columns[x][-1] for x in ("commit_kl", "commit_tv") if x in columns
        }
        untested = _NO_FINDING | _NO_COST | _NO_GAIN | dict.fromkeys(sizes, np.nan)
        columns |= {name: np.full(count, value) for name, value in untested.items()}
        done, test = done + count, None
        if done >= last_call and done < self._rounds != history.closed_at:
            test = self._last_test(history)._replace(most_rounds=self._rounds - done)
            history = history._replace(closed_at=self._rounds)
        elif columns["provisional_commit"][-1] and self._is_due(history, done):
            most_rounds = min(int(LONGEST_TEST * self._rounds), (self._rounds - done) // 2)
            test = _Test(self._episodes(history), most_rounds)
        if test is None or columns[DIVERGED].any() or not self._horizon(test):
            return state, columns
        state, rounds, outcome = self._run(test, state, history, done)
        outcome |= sizes if outcome["commit"] else {}
        return state, joined([columns, _idle(columns, rounds, outcome)])

    def _run(
        self, test: _Test, bundle: Packed, history: History, done: int
    ) -> tuple[Packed, int, dict[str, Any]]:
        state, settings = unpacked(bundle), self._settings
        target = self._algorithm.deployed(state.algorithm, finished=False)
        candidate = self._algorithm.behaviour(state.algorithm)
        seed = seeds_from(key_for(self._seed, Stream.TEST, done), 1)[0]
        games = seed, test.episodes, self._horizon(test)
        old, new = (self._evaluate.play(jax.device_put(x), *games) for x in (target, candidate))
        if self._evaluate.shares_envs:
            self.interrupt_episodes()
        gain = mean_gain(np.subtract(new.returns, old.returns), settings.test_risk)
        if (old.capped or new.capped) and old.max_steps < self._evaluate.cap:
            gain = Gain(np.nan, np.nan, np.nan)  # What came later might have changed everything.

        lengths = old.lengths + new.lengths
        rounds = math.ceil(sum(lengths) / settings.round_steps)
        resumes_at = min(done + math.ceil(rounds / settings.test_share), self._rounds)
        figures = (test.episodes, sum(lengths), max(lengths), resumes_at, history.closed_at)
        like = state.algorithm.own.history
        history = History._make(np.asarray(x, y.dtype) for x, y in zip(figures, like, strict=True))
        finding = finding_of(gain)
        learned, restored = after_test(state.algorithm, gain, history, settings.max_rejections)
        outcome = dict(zip(_NO_GAIN, gain, strict=True)) | {
            "commit": finding is Finding.BETTER,
            "rejected": finding is Finding.WORSE,
            "restored": restored,
            "test_episodes": test.episodes,
            "test_steps": sum(lengths),
        }
        return jax.device_put(packed(state._replace(algorithm=learned))), rounds, outcome

    def _is_due(self, history: History, done: int) -> bool:
        return done >= history.resumes_at and self._has_room(history, done)

    def _has_room(self, history: History, done: int) -> bool:
        """For another test before the last."""
        return self._rounds - done >= 3 * self._last_test(history).most_rounds

    def _episodes(self, history: History) -> int:
        """At most doubled, since episodes may have grown much longer."""
        affordable = self._steps_a_test / max(history.steps, 1) * history.episodes
        return int(max(FEWEST_TEST_EPISODES, min(affordable, 2 * history.episodes, _MOST_EPISODES)))

    def _last_test(self, history: History) -> _Test:
        """It can't overrun, so its rounds are set aside for episodes that all run long."""
        longest = self._evaluate.time_limit or _HEADROOM * history.longest or math.inf
        longest = min(longest, self._evaluate.cap)
        affordable = min(self._steps_a_test / longest, self._episodes(history))
        episodes = int(max(FEWEST_TEST_EPISODES, affordable))
        rounds = math.ceil(2 * episodes * longest / self._settings.round_steps)
        return _Test(episodes, min(rounds, int(LONGEST_TEST * self._rounds)))

    def _horizon(self, test: _Test) -> int:
        steps = test.most_rounds * self._settings.round_steps
        return min(self._evaluate.cap, steps // (2 * test.episodes))


def _idle(like: Columns, rounds: int, last: dict[str, Any]) -> Columns:
    """Rows for rounds without training, of which the last holds these figures."""
    columns = {
        name: np.full(rounds, np.nan if x.dtype.kind == "f" else 0, x.dtype)
        for name, x in like.items()
    }
    for name, value in last.items():
        columns[name][-1] = value
    return columns
