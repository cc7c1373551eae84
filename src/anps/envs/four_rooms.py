"""`anps/FourRooms`: a slippery gridworld on the device, with its exact model."""

from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jaxtyping import Array, Bool, Int, PRNGKeyArray, UInt8

from anps.envs.protocols import DeviceSource, Step
from anps.envs.spaces import Spaces
from anps.errors import UsageError
from anps.exact.mdp import MDP

NAME = "anps/FourRooms"
CLASSIC = """
#############
#.....#.....#
#.....#.....#
#S..........#
#.....#.....#
#.....#.....#
##.####.....#
#.....###.###
#.....#.....#
#.....#.....#
#...........#
#.....#....G#
#############
"""
_MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # Up, right, down, left.
_LONGEST_SIDE = 64

State = tuple[Int[Array, " envs"], Int[Array, " envs"]]
"""The cell, and the steps taken in the episode."""


@dataclass(frozen=True)
class FourRooms:
    """Reaching G pays 1 and ends the episode. The image's channels are walls, goals and agent."""

    layout: str = CLASSIC
    """Rows of # for walls, . for floor, one S and at least one G, split by newlines or spaces."""
    slip: float = 0.2
    """The chance that a move is replaced by one of the four at random."""
    time_limit: int = 1000

    def __post_init__(self) -> None:
        rows = self.layout.split()
        marks = "".join(rows)
        if strange := set(marks) - set("#.SG"):
            raise UsageError(f"The layout holds '{min(strange)}'. Use only #, ., S and G.")
        if marks.count("S") != 1 or "G" not in marks:
            raise UsageError("The layout needs exactly one S and at least one G.")
        if len(set(map(len, rows))) > 1:
            raise UsageError("The layout's rows differ in length. Write floor as '.', not a space.")
        if not all(3 <= side <= _LONGEST_SIDE for side in (len(rows), len(rows[0]))):
            raise UsageError(f"The layout's sides must be from 3 to {_LONGEST_SIDE} cells long.")
        if not (0 <= self.slip <= 1 and 1 <= self.time_limit < 2**31):
            raise UsageError("slip must be from 0 to 1, and time_limit at least 1.")

    @cached_property
    def cells(self) -> Int[np.ndarray, "states 2"]:
        """The row and column of each state."""
        return np.argwhere(self._grid != "#")

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box(0, 1, (*self._grid.shape, 3), np.uint8), Discrete(len(_MOVES)))

    def observe(self, states: Int[Array | np.ndarray, " envs"]) -> UInt8[Array, "envs h w 3"]:
        places = jnp.asarray(np.ravel_multi_index(tuple(self.cells.T), self._grid.shape))[states]
        agent = places[:, None, None] == np.arange(self._grid.size).reshape(self._grid.shape)
        channels = jnp.broadcast_arrays(self._grid == "#", self._grid == "G", agent)
        return jnp.stack(channels, axis=-1).astype(jnp.uint8)

    def locate(self, images: UInt8[Array, "*batch h w 3"]) -> Int[Array, "*batch"]:
        """The states that `observe` would give these images for."""
        return images[..., *self.cells.T, 2].argmax(axis=-1)

    def model(self, gamma: float = 0.99) -> MDP:
        """The same dynamics, without the time limit, over the states in `cells`."""
        is_state = np.eye(len(self.cells))
        intended = is_state[self._successors]
        transitions = (1 - self.slip) * intended + self.slip * intended.mean(axis=1, keepdims=True)
        transitions[self._is_goal] = is_state[self._is_goal, None]
        rewards = (transitions @ self._is_goal) * ~self._is_goal[:, None]
        return MDP(transitions, rewards, is_state[self._start], gamma)

    def reset(self, keys: PRNGKeyArray) -> tuple[State, UInt8[Array, "envs h w 3"]]:
        cell = jnp.full(len(keys), self._start, jnp.int32)
        return (cell, jnp.zeros_like(cell)), self.observe(cell)

    def step(
        self, keys: PRNGKeyArray, state: State, actions: Int[Array, " envs"]
    ) -> tuple[State, Step]:
        cell, time = state
        slips, direction = jax.vmap(lambda key: jax.random.uniform(key, (2,)))(keys).T
        moves = jnp.where(slips < self.slip, (direction * len(_MOVES)).astype(jnp.int32), actions)
        reached = jnp.asarray(self._successors, jnp.int32)[cell, moves]
        terminated, truncated = jnp.asarray(self._is_goal)[reached], time + 1 >= self.time_limit
        ended = terminated | truncated
        state = jnp.where(ended, self._start, reached), jnp.where(ended, 0, time + 1)
        reward = terminated.astype(jnp.float32)
        return state, Step(reward, terminated, truncated, *map(self.observe, (reached, state[0])))

    @cached_property
    def _grid(self) -> np.ndarray:
        return np.array([list(row) for row in self.layout.split()])

    @cached_property
    def _is_goal(self) -> Bool[np.ndarray, " states"]:
        return self._grid[tuple(self.cells.T)] == "G"

    @cached_property
    def _start(self) -> int:
        return int((self._grid[tuple(self.cells.T)] == "S").argmax())

    @cached_property
    def _successors(self) -> Int[np.ndarray, "states 4"]:
        """Where each move leads. A wall or the edge leaves the agent where it was."""
        index = {(row, column): state for state, (row, column) in enumerate(self.cells.tolist())}
        return np.array(
            [
                [index.get((row + down, column + right), state) for down, right in _MOVES]
                for (row, column), state in index.items()
            ]
        )


def as_source(name: str, env: FourRooms) -> DeviceSource:
    return DeviceSource(name, env.spaces, env.time_limit, env, suite_family="gridworld")
