"""Gymnasium environments small enough to solve by hand."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Counter(gymnasium.Env):
    """Shows 0, 1, 2, … (or always 0, if `blind`) and ends after `length` steps."""

    def __init__(self, length=3, reward=1.0, truncates=False, blind=False):
        self.observation_space = Box(0, 1e6, (1,))
        self.action_space = Discrete(2)
        self.length, self.reward, self.truncates, self.blind = length, reward, truncates, blind
        self.shown = np.zeros(1, np.float32)  # Reused at every step, as Gymnasium allows.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.shown[0] = 0
        return self.shown, {}

    def step(self, action):
        self.time += 1
        self.shown[0] = 0 if self.blind else self.time
        over = self.time >= self.length
        return self.shown, self.reward, over and not self.truncates, over and self.truncates, {}


class Quiz(gymnasium.Env):
    """One step: see a coin through `show`, and earn 1 for naming it."""

    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin = int(self.np_random.integers(2))
        return self.show(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.show(), self.score(action), True, False, {}

    def score(self, action):
        return float(action == self.coin)


class FarSign(Quiz):
    observation_space = Box(-np.inf, np.inf, (1,))

    def show(self):
        return np.array([999 + 2 * self.coin], np.float32)


class Shifted(Quiz):
    observation_space = Discrete(2, start=5)
    action_space = Discrete(3, start=-1)

    def show(self):
        return 5 + self.coin

    def score(self, action):
        return float(action == self.coin - 1)


class Doubles(Quiz):
    """float64 throughout, with bounds that float32 rounds outwards."""

    observation_space = Box(0, 1, (1,), np.float64)
    action_space = Box(-0.1, 0.1, (1,), np.float64)

    def show(self):
        return np.array([self.coin], np.float64)

    def score(self, action):
        return action[0] * (20 * self.coin - 10)


class BrightSide(Quiz):
    def __init__(self, shape=(8, 8, 1), width_axis=1):
        self.observation_space = Box(0, 255, tuple(shape), np.uint8)
        self.width_axis = width_axis

    def show(self):
        image = np.zeros(self.observation_space.shape, np.uint8)
        np.split(image, 2, self.width_axis)[self.coin][:] = 255
        return image


class Faulty(Counter):
    """Misbehaves at its `at`th step, for as long as the file `switch` is missing."""

    def __init__(self, fault, at=100, switch=""):
        super().__init__()
        self.fault, self.at, self.switch, self.steps = fault, at, Path(switch), 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.steps += 1
        if self.steps != self.at or self.switch.is_file():
            return observation, reward, *rest
        match self.fault:
            case "nan observation":
                return observation * np.nan, reward, *rest
            case "nan reward":
                return observation, np.nan, *rest
            case "no reward":
                return observation, None, *rest
            case "shape":
                return np.zeros(2), reward, *rest
            case "old api":
                return observation, reward, False, {}
            case "kill once":
                self.switch.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        raise OSError("the simulator fell over")


class Picky(Counter):
    """Pays only when its arguments are exactly these."""

    def __init__(self, goal=(), extra="unset"):
        super().__init__(length=1, reward=float((goal, extra) == ((3, 0), None)))


class Chatty(Counter):
    def reset(self, **options):
        print("from Python")
        os.write(1, b"from C\n")
        return super().reset(**options)


class ThreeLives(Counter):
    """Two steps a life, and 5 points a step."""

    def __init__(self):
        super().__init__(length=6, reward=5.0)

    def step(self, action):
        shown, *outcome, _ = super().step(action)
        return shown % 2, *outcome, {"lives": 3 - self.time // 2}


class Coins(gymnasium.Env):
    """Shows a new coin at each step. It pays for naming it, or if `generous` whatever is said."""

    observation_space = Discrete(2)

    def __init__(self, box=False, length=5, truncates=True, generous=False, reward=1.0):
        self.action_space = Box(-1, 1, (1,)) if box else Discrete(2)
        self.length, self.truncates, self.generous = length, truncates, generous
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.coin = 0, int(self.np_random.integers(2))
        return self.coin, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        # A Box names the coins −0.5 and 0.5.
        miss = float(action[0] + 0.5 - self.coin if np.ndim(action) else action - self.coin) ** 2
        self.time, self.coin = self.time + 1, int(self.np_random.integers(2))
        over, reward = self.time >= self.length, self.reward * (1 if self.generous else 1 - miss)
        return self.coin, reward, over and not self.truncates, over and self.truncates, {}
