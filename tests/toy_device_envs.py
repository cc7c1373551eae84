"""Some of `toy_envs`, as gymnax environments."""

from functools import cache

import jax
import jax.numpy as jnp
from gymnax.environments import environment, spaces


class DeviceCounter(environment.Environment):
    def __init__(self, length, reward, truncates, blind, nan_at):
        self.length, self.reward, self.truncates, self.blind = length, reward, truncates, blind
        self.nan_at = nan_at

    @property
    def default_params(self):
        return environment.EnvParams(self.length if self.truncates else 10**6)

    def reset_env(self, key, params):
        return jnp.zeros(1), environment.EnvState(time=0)

    def step_env(self, key, state, action, params):
        time = state.time + 1
        observation = jnp.full(1, 0.0 if self.blind else time, jnp.float32)
        reward = jnp.where(time == self.nan_at, jnp.nan, self.reward)
        terminated = (time >= self.length) & (not self.truncates)
        return observation, environment.EnvState(time=time), reward, terminated, {}

    def observation_space(self, params):
        return spaces.Box(0, 1e6, (1,))

    def action_space(self, params):
        return spaces.Discrete(2)


@cache
def device_counter(length=3, reward=1.0, truncates=False, blind=False, nan_at=-1):
    return DeviceCounter(length, reward, truncates, blind, nan_at)


class DeviceCoins(environment.Environment):
    """`Coins`, generous and cut after five steps."""

    def __init__(self, box):
        self.box = box

    @property
    def default_params(self):
        return environment.EnvParams(5)

    def reset_env(self, key, params):
        return jnp.int32(jax.random.bits(key) % 2), environment.EnvState(time=0)

    def step_env(self, key, state, action, params):
        coin, _ = self.reset_env(key, params)
        return coin, environment.EnvState(time=state.time + 1), 1.0, False, {}

    def observation_space(self, params):
        return spaces.Discrete(2)

    def action_space(self, params):
        return spaces.Box(-1, 1, (1,)) if self.box else spaces.Discrete(2)


device_coins = cache(DeviceCoins)
