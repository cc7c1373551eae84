"""The work that every library is given: the same task, network, batches, updates and steps."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Work:
    """In anps's terms. `dialects` puts it in each peer's."""

    title: str
    env: str
    steps: int
    peers: tuple[str, ...]
    target: float
    """The least ratio of steady speeds to aim for."""
    algo: str = "ppo"
    is_long: bool = False
    """Then each library runs only twice, and on every core."""
    seeds: int = 1
    num_envs: int = 1
    rollout_steps: int = 2048
    hidden: tuple[int, ...] = (64, 64)
    activation: str = "tanh"
    torso: str = "mlp"
    learning_rate: float = 3e-4

    epochs: int = 10
    minibatches: int = 32
    entropy_coef: float = 0.0
    recurrent: bool = False

    batch_size: int = 0
    """Set only for the algorithms that learn from replay."""
    update_every: int = 1
    warmup_steps: int = 128

    @property
    def round_steps(self) -> int:
        return self.num_envs * self.rollout_steps

    def but(self, title: str, **changes: object) -> "Work":
        return replace(self, title=title, **changes)


_BASELINES = ("sb3", "sbx")
_CARTPOLE = Work("PPO, CartPole", "CartPole-v1", 24_576, _BASELINES, 6)
_MUJOCO = _CARTPOLE.but(
    "PPO, HalfCheetah, 16 environments",
    env="HalfCheetah-v5",
    steps=49_152,
    target=2,
    num_envs=16,
    rollout_steps=128,
    minibatches=8,
)
_GYMNAX = Work(
    "PPO, gymnax CartPole",
    "gymnax/CartPole-v1",
    1_024_000,
    ("rejax",),
    2,
    num_envs=4,
    rollout_steps=128,
    epochs=4,
    minibatches=4,
    entropy_coef=0.01,
)
_BREAKOUT = _GYMNAX.but(
    "PPO, MinAtar Breakout",
    env="gymnax/Breakout-MinAtar",
    steps=819_200,
    num_envs=64,
    minibatches=8,
    activation="relu",
    learning_rate=2e-3,
)
_SAC = Work(
    "SAC, Pendulum",
    "Pendulum-v1",
    2048,
    ("sbx", "rejax"),
    1.5,
    "sac",
    rollout_steps=16,
    hidden=(256, 256),
    activation="relu",
    learning_rate=1e-3,
    batch_size=256,
)
_CHEETAH = {"env": "HalfCheetah-v5", "peers": ("sbx",)}

WORKLOADS = {
    "cartpole": _CARTPOLE,
    "a2c": _CARTPOLE.but(
        "A2C, CartPole",
        algo="a2c",
        steps=15_000,
        peers=("sb3",),
        rollout_steps=5,
        epochs=1,
        minibatches=1,
        learning_rate=7e-4,
    ),
    "dqn": _CARTPOLE.but(
        "DQN, CartPole",
        algo="dqn",
        steps=32_768,
        rollout_steps=128,
        activation="relu",
        learning_rate=1e-3,
        batch_size=32,
        update_every=4,
    ),
    "halfcheetah": _CARTPOLE.but("PPO, HalfCheetah", env="HalfCheetah-v5"),
    "halfcheetah-16": _MUJOCO,
    "gymnax": _GYMNAX,
    "gymnax-8": _GYMNAX.but("PPO, gymnax CartPole, 8 seeds", steps=256_000, seeds=8, target=2.5),
    "gymnax-32": _GYMNAX.but(
        "PPO, gymnax CartPole, 32 seeds", steps=102_400, seeds=32, target=2.5, is_long=True
    ),
    "breakout": _BREAKOUT,
    "breakout-8": _BREAKOUT.but(
        "PPO, MinAtar Breakout, 8 seeds", steps=122_880, seeds=8, target=2.5
    ),
    "breakout-32": _BREAKOUT.but(
        "PPO, MinAtar Breakout, 32 seeds", steps=49_152, seeds=32, target=2.5, is_long=True
    ),
    "cnn": _BREAKOUT.but(
        "PPO, MinAtar Breakout, CNN",
        steps=57_344,
        peers=("sb3", "rejax"),
        target=3,
        is_long=True,
        torso="cnn",
        hidden=(128,),
    ),
    "recurrent": _GYMNAX.but(
        "Recurrent PPO, CartPole",
        env="CartPole-v1",
        steps=24_576,
        peers=("sb3",),
        target=3,
        num_envs=8,
        recurrent=True,
    ),
    "atari": _GYMNAX.but(
        "PPO, Atari Pong",
        env="ALE/Pong-v5",
        steps=6144,
        peers=("sb3",),
        num_envs=8,
        is_long=True,
        torso="cnn",
        hidden=(512,),
        activation="relu",
        learning_rate=2.5e-4,
    ),
    "brax": Work(
        "PPO, Brax hopper",
        "brax/hopper",
        204_800,
        ("brax", "rejax-brax"),
        1.5,
        is_long=True,
        num_envs=2048,
        rollout_steps=10,
        hidden=(256, 256),
        epochs=4,
    ),
    "sac": _SAC,
    "td3": _SAC.but("TD3, Pendulum", algo="td3"),
    "sac-halfcheetah": _SAC.but("SAC, HalfCheetah", **_CHEETAH),
    "td3-halfcheetah": _SAC.but("TD3, HalfCheetah", algo="td3", **_CHEETAH),
    # Chosen once the tuning was over, each with the target of the row that it most resembles.
    "other-mujoco": _MUJOCO.but(
        "Untuned: PPO, Ant, 6 environments",
        env="Ant-v5",
        steps=18_000,
        num_envs=6,
        rollout_steps=300,
        minibatches=5,
        hidden=(400, 300),
    ),
    "other-gymnax": _GYMNAX.but(
        "Untuned: PPO, gymnax Acrobot, 100 environments",
        env="gymnax/Acrobot-v1",
        steps=1_000_000,
        num_envs=100,
        rollout_steps=50,
        minibatches=10,
        hidden=(32, 32, 32),
    ),
    "other-minatar": _BREAKOUT.but(
        "Untuned: PPO, MinAtar Freeway, 3 seeds",
        env="gymnax/Freeway-MinAtar",
        steps=96_000,
        seeds=3,
        num_envs=24,
        rollout_steps=100,
        hidden=(200, 200),
    ),
    "other-sac": _SAC.but(
        "Untuned: SAC, Hopper",
        env="Hopper-v5",
        steps=6400,
        peers=("sbx",),
        hidden=(96, 96),
        batch_size=100,
    ),
}
