"""When the verified gate tests, and on how many episodes. A test can't overrun its rounds."""

import math
from typing import NamedTuple

from anps.algos.verified import History
from anps.envs.protocols import Source
from anps.errors import UsageError
from anps.settings.on_policy import SVPPOSettings
from anps.settings.resolve import Config
from anps.training.evaluation import episode_cap

# The tests' share of the steps is spread over about this many, if their episodes are short enough.
_TESTS = 20
_FEWEST_EPISODES, _MOST_EPISODES = 8, 256
# A run has room for this many of its longest test.
_RUN_OVER_TEST = 4
# Without a time limit, the last test allows for episodes this many times as long as the latest.
_HEADROOM = 4


class Match(NamedTuple):
    """One test, fixed before any of its episodes is played, as its error rate requires."""

    episodes: int
    """For each of the two policies."""
    horizon: int
    """The step at which an episode is stopped."""


class Schedule:
    def __init__(self, config: Config, source: Source) -> None:
        assert isinstance(config.algorithm, SVPPOSettings)
        self._rounds, self._round_steps = config.rounds, config.algorithm.round_steps
        self._share = config.algorithm.test_share
        self._steps_a_test = self._share * config.total_steps / _TESTS
        self._most_rounds = self._rounds // _RUN_OVER_TEST
        self._cap = episode_cap(config.run.eval_max_steps, source)
        self._limit = min(source.time_limit or 0, self._cap)

    def require_room(self) -> None:
        longest = self._limit or 1
        steps = _RUN_OVER_TEST * self._rounds_for(_FEWEST_EPISODES, longest) * self._round_steps
        if self._rounds * self._round_steps < steps:
            length = f" of up to {longest:,} steps" if self._limit else ""
            shorten = ", or compare only the start of each episode with eval_max_steps"
            raise UsageError(
                f"The run is too short for the verified gate: a test plays {2 * _FEWEST_EPISODES} "
                f"episodes{length}, in whole rounds and at most a quarter of the run. Raise steps "
                f"to {steps:,}{shorten if self._limit else ''}."
            )

    def next_stop(self, history: History, done: int) -> int:
        """The round up to which no test can be due."""
        if history.closed_at == self._rounds:
            return self._rounds
        last_call = self._rounds - self._reserve(history)
        return min(last_call, history.resumes_at) if self._has_room(history, done) else last_call

    def is_last_call(self, history: History, done: int) -> bool:
        is_open = history.closed_at != self._rounds
        return is_open and 0 < self._rounds - done <= self._reserve(history)

    def last_test(self, history: History, done: int) -> Match | None:
        return self._fitted(self._last_episodes(history), self._rounds - done, history)

    def ordinary_test(self, history: History, done: int) -> Match | None:
        if done < history.resumes_at or not self._has_room(history, done):
            return None
        rounds = min(self._most_rounds, (self._rounds - done) // 2)
        return self._fitted(self._episodes(history), rounds, history)

    def resumes_at(self, done: int, rounds: int) -> int:
        """The round by which training has made up for a test that took `rounds` after `done`."""
        return min(done + math.ceil(rounds / self._share), self._rounds)

    def _has_room(self, history: History, done: int) -> bool:
        """For another test before the last."""
        return self._rounds - done >= 3 * self._reserve(history)

    def _reserve(self, history: History) -> int:
        """The last test's rounds, if its episodes all run long."""
        rounds = self._rounds_for(self._last_episodes(history), self._longest(history))
        return min(rounds, self._most_rounds)

    def _episodes(self, history: History) -> int:
        """At most doubled, since episodes may have grown much longer."""
        affordable = self._steps_a_test / max(history.steps, 1) * history.episodes
        return int(max(_FEWEST_EPISODES, min(affordable, 2 * history.episodes, _MOST_EPISODES)))

    def _last_episodes(self, history: History) -> int:
        affordable = self._steps_a_test / self._longest(history)
        return int(max(_FEWEST_EPISODES, min(affordable, self._episodes(history))))

    def _longest(self, history: History) -> int:
        return self._limit or min(_HEADROOM * history.longest or self._cap, self._cap)

    def _rounds_for(self, episodes: int, length: int) -> int:
        return math.ceil(2 * episodes * length / self._round_steps)

    def _fitted(self, episodes: int, rounds: int, history: History) -> Match | None:
        """With room to reach the time limit or, without one, as far as the latest test did."""
        steps_each = rounds * self._round_steps // 2
        episodes = min(episodes, steps_each // (self._limit or history.longest or 1))
        if episodes < _FEWEST_EPISODES:
            return None
        return Match(episodes, min(self._cap, steps_each // episodes))


def require_room_for_tests(config: Config, source: Source) -> None:
    if config.algorithm.tests_commits:
        Schedule(config, source).require_room()
