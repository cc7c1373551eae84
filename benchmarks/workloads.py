"""The work that every library is given: equal environment, network, batches, updates and steps."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Work:
    env: str
    steps: int
    num_envs: int
    rollout_steps: int
    epochs: int
    minibatches: int
    peers: tuple[str, ...]
    target: float
    """The least ratio of steady speeds to aim for."""
    seeds: int = 1
    hidden: tuple[int, ...] = (64, 64)
    activation: str = "tanh"
    learning_rate: float = 3e-4
    entropy_coef: float = 0.0


def _host(env: str) -> Work:
    """Stable-Baselines3's defaults."""
    return Work(env, 61_440, 1, 2048, 10, 32, ("sb3", "sbx"), target=4)


_CARTPOLE = Work("gymnax/CartPole-v1", 1_024_000, 4, 128, 4, 4, ("rejax",), 1, entropy_coef=0.01)
_BREAKOUT = replace(
    _CARTPOLE,
    env="gymnax/Breakout-MinAtar",
    num_envs=64,
    minibatches=8,
    activation="relu",
    learning_rate=2e-3,
)

WORKLOADS = {
    "cartpole": _host("CartPole-v1"),
    "halfcheetah": _host("HalfCheetah-v5"),
    "gymnax-cartpole": _CARTPOLE,
    "gymnax-cartpole-8": replace(_CARTPOLE, steps=512_000, seeds=8, target=1.7),
    "breakout": _BREAKOUT,
    "breakout-8": replace(_BREAKOUT, steps=245_760, seeds=8, target=1.7),
    "atari": Work(
        "ALE/Pong-v5", 10_240, 8, 128, 4, 4, ("sb3",), 1.5, 1, (512,), "relu", 2.5e-4, 0.01
    ),
    "brax": Work("brax/hopper", 409_600, 2048, 10, 4, 32, ("brax",), 1, hidden=(256, 256)),
}
