"""Replay: the latest steps, in the host's memory, from which batches are drawn.

A step's position is the number of steps before it, so one environment's steps lie `streams` apart.
The rings hold a little more than `capacity`, so that rounds which are then abandoned overwrite
nothing that the last recorded round's checkpoint needs.
"""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Discrete

from anps.algos.replayed import Batch, Seen
from anps.envs.observations import parts_of
from anps.envs.protocols import Source, Transition
from anps.envs.spaces import Spaces
from anps.networks.memory import Memory
from anps.settings.off_policy import ReplaySettings
from anps.training.collector import most_host_rounds
from anps.training.frames import Arrays, Positions, Ring, holder_for

_PIECE_BYTES = 2**25
_FEWEST_PIECES = 16


class Replay:
    def __init__(
        self, source: Source, settings: ReplaySettings, capacity: int, streams: int
    ) -> None:
        self.end = self._oldest = 0
        self._settings, self._capacity, self._streams = settings, capacity, streams
        rows = min(capacity // _FEWEST_PIECES, _PIECE_BYTES // bytes_a_step(source)) // streams
        self.piece_steps = max(1, rows) * streams
        """Replay is saved in pieces of this many steps."""
        unrecorded = most_host_rounds(settings) * settings.round_steps
        spare = self.piece_steps + unrecorded + (settings.frame_stack + 1) * streams
        self._size = size = -(-(capacity + spare) // streams) * streams
        parts, self._layout = jax.tree.flatten(source.blank())
        self._holders = [holder_for(size, part[0]) for part in parts]
        self._columns = {name: Ring(size, *form) for name, form in _columns(source.spaces).items()}

    def add(self, rollout: Transition) -> None:
        """`rollout` is in NumPy, with axes (time, stream, ...)."""
        start, columns = self.end, self._columns
        sides = map(jax.tree.leaves, (rollout.observation, rollout.next_observation))
        pairs = list(zip(*sides, strict=True))
        before = np.arange(start - self._streams, start)

        # Episodes also break off unannounced: on resuming, and where spare steps were dropped.
        repeats = np.ones(rollout.reward.shape, bool)
        repeats[0] = start > 0
        for holder, (seen, reached) in zip(self._holders, pairs, strict=True):
            axes = tuple(range(2, seen.ndim))
            repeats[:1] &= (seen[:1] == holder.take(before[None], 1)).all(axis=axes)
            repeats[1:] &= (seen[1:] == reached[:-1]).all(axis=axes)
        goes_on = ~np.vstack([columns["ended"][before], rollout.ended[:-1]])
        rewards = rollout.reward.clip(-1, 1) if self._settings.clip_rewards else rollout.reward
        new = {
            "action": rollout.action,
            "reward": rewards,
            "terminated": rollout.terminated,
            "ended": rollout.ended,
            "continues": repeats & (rollout.memory.continues if rollout.memory else goes_on),
        }

        oldest = max(self._oldest, start + rewards.size - self._size)
        for holder, pair in zip(self._holders, pairs, strict=True):
            holder.add(start, pair, repeats, oldest)
        for name, steps in new.items():
            columns[name].put(start, steps.reshape(-1, *steps.shape[2:]))
        self.end, self._oldest = start + rewards.size, oldest

    def sample(self, random: np.random.Generator, shape: tuple[int, ...]) -> Batch:
        return self.batch(random.integers(max(0, self.end - self._capacity), self.end, shape))

    def batch(self, positions: Positions) -> Batch:
        columns, gamma = self._columns, np.float32(self._settings.gamma)
        last, rewards = positions, columns["reward"][positions]
        discounts = np.full(positions.shape, gamma)
        for _ in range(self._settings.n_step - 1):
            following = last + self._streams
            goes_on = ~columns["ended"][last] & columns["continues"][following]
            goes_on &= following < self.end
            last = np.where(goes_on, following, last)
            rewards += goes_on * discounts * columns["reward"][last]
            discounts = np.where(goes_on, discounts * gamma, discounts)
        discounts *= ~columns["terminated"][last]
        seen, reached = self._seen(positions, 0), self._seen(last, 1)
        return Batch(seen, columns["action"][positions], rewards, discounts, reached)

    def signature(self) -> int:
        """Tells one dataset from another."""
        columns = (ring[np.arange(self.end)].tobytes() for ring in self._columns.values())
        return zlib.crc32(b"".join(columns))

    def rewards_at(self, positions: Positions) -> np.ndarray:
        return self._columns["reward"][positions]

    def observations_at(self, positions: Positions, side: int = 0) -> Any:
        return jax.tree.unflatten(self._layout, [x.take(positions, side) for x in self._holders])

    def pieces(self, end: int) -> range:
        """The numbers of those that a run needs in order to go on from `end` steps."""
        first = max(0, end - self._capacity - self._settings.frame_stack * self._streams)
        return range(first // self.piece_steps, -(-end // self.piece_steps))

    def piece(self, number: int, end: int) -> dict[str, Any]:
        positions = np.arange(number * self.piece_steps, min((number + 1) * self.piece_steps, end))
        parts = {f"part{at}": each.piece(positions) for at, each in enumerate(self._holders)}
        return parts | {name: ring[positions] for name, ring in self._columns.items()}

    def restore(self, number: int, end: int, arrays: Mapping[str, np.ndarray]) -> None:
        """Put back the next piece, which may hold steps beyond `end`."""
        start = number * self.piece_steps
        count = min(self.piece_steps, end - start)
        if len(arrays["reward"]) < count:
            raise ValueError("it lacks steps")
        self._oldest = self._oldest if self.end else start
        for at, holder in enumerate(self._holders):
            holder.restore(start, count, _under(f"part{at}.", arrays), self._oldest)
        for name, ring in self._columns.items():
            ring.put(start, arrays[name][:count])
        self.end = start + count

    def _seen(self, positions: Positions, side: int) -> Seen:
        observations, earlier = self.observations_at(positions, side), []
        if self._settings.frame_stack == 1:
            return observations, None
        for back in range(self._settings.frame_stack - 1):
            if back >= side:  # An episode's first observation stands in for those before it.
                positions = positions - self._streams * self._columns["continues"][positions]
            earlier.append(positions)
        frames = parts_of(self.observations_at(np.stack(earlier[::-1], axis=-1))).arrays
        return observations, Memory._make((np.ones(positions.shape, bool), frames, ()))


def replay_of(
    episodes: Iterable[Transition], steps: int, source: Source, settings: ReplaySettings
) -> Replay:
    """Holding whole episodes, `steps` steps in all, whose arrays have time as the first axis."""
    replay = Replay(source, settings, steps, 1)
    for episode in episodes:
        replay.add(jax.tree.map(lambda x: x[:, None], episode))
    return replay


def bytes_a_step(source: Source) -> int:
    parts = [holder_for(1, part[0]).bytes_a_step for part in jax.tree.leaves(source.blank())]
    return sum(parts) + sum(np.zeros(*form).nbytes for form in _columns(source.spaces).values())


def _columns(spaces: Spaces) -> dict[str, tuple[tuple[int, ...], Any]]:
    is_index = isinstance(spaces.action, Discrete)
    return {
        "action": ((), np.int32)
        if is_index
        else ((len(spaces.choices) + spaces.reals,), np.float32),
        "reward": ((), np.float32),
        **dict.fromkeys(["terminated", "ended", "continues"], ((), bool)),
    }


def _under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}
