"""Playing one episode at a time, step by step, to film or record it."""

import numpy as np

from anps.envs.actions import action_decoder
from anps.envs.protocols import HostEnv, Transition
from anps.training.compiled import bind
from anps.training.evaluation import choose
from anps.training.policy import Policy
from anps.training.seeding import Stream, key_for, seeds_from


class Player:
    """If `envs` holds several environments, the episode is the first one's."""

    def __init__(self, policy: Policy, envs: HostEnv, seed: int, *, deterministic: bool) -> None:
        self._agent, self._envs = policy.agent, envs
        self._seed, self._deterministic = seed, deterministic
        self._act, self._decode = bind(choose, policy.agent), action_decoder(policy.spaces)

    def start(self, episode: int) -> None:
        keys = np.stack([key_for(self._seed, Stream.EPISODE, episode)] * self._envs.num_envs)
        self.observation = self._envs.reset([seeds_from(key, 1)[0] for key in keys])
        self._memory, self._time = self._agent.blank_memory(self.observation), 0
        self._keys = None if self._deterministic else keys

    def step(self) -> Transition:
        seen = self.observation
        chosen, self._memory = self._act(seen, self._memory, self._keys, self._time)
        actions = np.array(chosen)
        step = self._envs.step(self._decode(actions))
        self.observation, self._time = step.observation, self._time + 1
        return Transition.of(seen, None, actions, None, step)
