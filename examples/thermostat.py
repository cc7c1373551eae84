"""An environment of your own: anps train examples/thermostat.py:Thermostat --steps 200k"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Thermostat(gymnasium.Env):
    """Hold a room at the wanted temperature for 100 steps, while it leaks heat outside."""

    def __init__(self, wanted: float = 20.0) -> None:
        self.observation_space = Box(-50.0, 100.0, (2,))  # Inside and outside, in °C.
        self.action_space = Box(0.0, 3000.0, (1,))  # The heater's power, in watts.
        self.wanted = wanted

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.inside, self.outside = self.np_random.uniform([12, -5], [24, 15])
        self.time = 0
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple:
        self.inside += action[0] / 1000 - 0.05 * (self.inside - self.outside)
        self.time += 1
        # The room does not cease to exist at step 100, so this is a truncation.
        return self._observe(), -abs(self.inside - self.wanted), False, self.time >= 100, {}

    def _observe(self) -> np.ndarray:
        return np.array([self.inside, self.outside], np.float32)
