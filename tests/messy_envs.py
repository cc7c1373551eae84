"""Environments with the spaces, masks and habits that users' own have."""

import os
import signal
import time
from pathlib import Path

import equinox as eqx
import gymnasium
import jax
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple


class Everything(gymnasium.Env):
    """One step. Each of five coins is hidden in one kind of space, and named in another."""

    observation_space = Dict(
        picture=Box(0, 255, (5, 5, 1), np.uint8),
        inner=Tuple(
            [Discrete(2, start=-7), Dict(far=Box(-np.inf, np.inf, (), np.float64), none=Dict())]
        ),
        grid=MultiDiscrete([[2, 3]], start=[[10, 0]]),
        bits=MultiBinary((2, 1)),
    )
    action_space = Tuple(
        [
            Box(-0.1, 0.3, (1,), np.float64),
            Dict(pick=Discrete(3, start=4), bits=MultiBinary(2)),
            MultiDiscrete([[3], [2]], start=[[-1], [1]], dtype=np.int8),
            Box(0, 10, (), np.int32),
        ]
    )

    def __init__(self):
        self.shown = {}  # Reused, as Gymnasium allows.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coins = a, b, c, d, e = self.np_random.integers(2, size=5).tolist()
        self.shown["bits"] = [[0], [e]]
        self.shown["picture"] = np.full((5, 5, 1), 255 * a, np.uint8)
        self.shown["inner"] = (b - 7, {"far": 500.0 + c, "none": {}})
        self.shown["grid"] = np.array([[10 + d, 2]])
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        real, named, grid, whole = action
        guesses = real[0] > 0.1, named["pick"] == 6, named["bits"][1], grid[0, 0] == 1, whole > 5
        return self.shown, np.mean(np.equal(guesses, self.coins)), np.True_, 0, {}


class Guarded(gymnasium.Env):
    """Pays for the highest option that the mask allows, and fails on any that it forbids."""

    def __init__(self, style="info", parts=None):
        self.style, self.parts = style, parts
        self.action_space = MultiDiscrete(parts) if parts else Discrete(4)
        self.sizes = parts or [4]
        self.observation_space = Box(0, 3, (1,))
        if style == "observation":
            mask = MultiBinary(sum(self.sizes))
            self.observation_space = Dict(time=self.observation_space, action_mask=mask)
        if style == "nested":
            mask = Tuple([MultiBinary(size) for size in self.sizes])
            self.observation_space = Dict(time=self.observation_space, action_mask=mask)
        if style == "method":
            self.action_masks = lambda: np.concatenate(self.allowed).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show()

    def step(self, action):
        picks = list(zip(np.ravel(action), self.allowed, strict=True))
        assert all(allowed[pick] for pick, allowed in picks), "a masked action was sent"
        reward = np.mean([pick == np.flatnonzero(allowed)[-1] for pick, allowed in picks])
        self.time += 1
        observation, info = self.show()
        return observation, reward, self.time == 3, False, {} if self.time == 3 else info

    def show(self):
        # Nothing is allowed once the episode is over.
        draws = [self.np_random.permutation(size) < 2 for size in self.sizes]
        self.allowed = [(draw & (self.time < 3)).astype(np.int8) for draw in draws]
        time = np.array([self.time], np.float32)
        if self.style == "observation":
            return {"time": time, "action_mask": np.concatenate(self.allowed)}, {}
        if self.style == "nested":
            return {"time": time, "action_mask": tuple(self.allowed)}, {}
        mask = tuple(self.allowed) if self.parts else self.allowed[0]
        return time, {"action_mask": mask} if self.style == "info" else {}


class Recall(gymnasium.Env):
    """Shows a coin, then nothing for `delay` steps, then pays 1 for naming it."""

    observation_space = Box(-1, 1, (1,))
    action_space = Discrete(3)

    def __init__(self, delay=6):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin, self.time = int(self.np_random.integers(2)), 0
        return np.array([2.0 * self.coin - 1], np.float32), {}

    def action_masks(self):
        """Wait, and then answer."""
        is_due = self.time == self.delay
        return [is_due, is_due, not is_due]

    def step(self, action):
        assert self.action_masks()[action], "a masked action was sent"
        self.time += 1
        return (
            np.zeros(1, np.float32),
            float(action == self.coin),
            self.time > self.delay,
            False,
            {},
        )


class Slow(Guarded):
    """Leaves a file named after its process in `folder`, and fails as that folder's files say."""

    def __init__(self, folder, seconds=0.002):
        super().__init__("observation")
        self.folder, self.seconds, self.steps = Path(folder), seconds, 0
        (self.folder / str(os.getpid())).touch()

    def step(self, action):
        if self.seconds:
            time.sleep(self.seconds)
        self.steps += 1
        if self.steps == 20 and (orders := self.folder / "orders").exists():
            fault, spared = orders.read_text().split()
            if os.getpid() != int(spared) and fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if os.getpid() != int(spared):
                return super().step(action)[0], np.nan, False, False, {}
        return super().step(action)


class Priced(Slow):
    price = 1.0

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.price, *rest


class Residual(eqx.Module):
    first: eqx.nn.Linear
    block: eqx.nn.MLP
    norm: eqx.nn.LayerNorm

    def __init__(self, shape, key):
        keys = jax.random.split(key)
        self.first = eqx.nn.Linear(shape[0], 16, key=keys[0])
        self.block = eqx.nn.MLP(16, 16, 16, 1, lambda x: jax.nn.gelu(x, False), key=keys[1])
        self.norm = eqx.nn.LayerNorm(16)

    def __call__(self, x):
        x = self.first(x)
        return self.norm(x + self.block(x))


class PictureOnly(eqx.Module):
    layers: list

    def __init__(self, shapes, key):
        pools = eqx.nn.MaxPool2d(2, 1), eqx.nn.AvgPool2d(2, 2)
        self.layers = [eqx.nn.Conv2d(shapes["picture"][-1], 3, 3, padding=1, key=key), *pools]

    def __call__(self, parts):
        x = parts["picture"].transpose(2, 0, 1)
        for layer in self.layers:
            x = jax.nn.elu(layer(x))
        return jax.nn.softmax(x.ravel())


def every_third(round):
    return round.held_rounds == 3 and 0 <= round.overlap <= 1
