"""Algorithms by their settings' class."""

import threading
from functools import cache, partial
from typing import Any, get_type_hints

import jax

from anps.algos.a2c import A2C
from anps.algos.bc import BC
from anps.algos.ddpg import DDPG
from anps.algos.distance_monitor import DistanceMonitor
from anps.algos.dqn import DQN
from anps.algos.ppo import PPO
from anps.algos.protocol import Algorithm
from anps.algos.reinforce import Reinforce
from anps.algos.sac import SAC
from anps.algos.sv_ppo import SVPPO
from anps.algos.tabular import QLearning, Sarsa
from anps.algos.td3 import TD3
from anps.algos.verified import Verified
from anps.envs.spaces import Spaces
from anps.errors import UsageError, listed
from anps.networks.kinds import unmet_need
from anps.settings.algorithms import AlgorithmSettings
from anps.settings.catalogue import ALGORITHM_SETTINGS
from anps.settings.values import tidy_name

_BUILT_IN = {
    "sv-ppo": SVPPO,
    "ppo": PPO,
    "a2c": A2C,
    "reinforce": Reinforce,
    "dqn": DQN,
    "ddpg": DDPG,
    "td3": TD3,
    "sac": SAC,
    "bc": BC,
    "sarsa": Sarsa,
    "q-learning": QLearning,
}
_registering = threading.Lock()


def register(name: str, algorithm: type) -> None:
    """Make an algorithm of your own available as `algo=name`.

    It is an Equinox module with the methods of `Algorithm`, and a field `settings` whose class is
    its own subclass of `AlgorithmSettings`.
    """
    name, schema = tidy_name(name), get_type_hints(algorithm).get("settings")
    if name in _BUILT_IN:
        raise UsageError(f"'{name}' is one of anps's own algorithms. Choose another name.")
    is_schema = isinstance(schema, type) and issubclass(schema, AlgorithmSettings)
    if not (schema and is_schema) or schema in (
        AlgorithmSettings,
        *map(ALGORITHM_SETTINGS.get, _BUILT_IN),
    ):
        raise UsageError(
            f"{algorithm.__name__} needs a field `settings`, annotated with a subclass of "
            "AlgorithmSettings or PPOSettings that is its own."
        )
    # On the class, so that it travels with the settings to a worker process.
    schema.algorithm, ALGORITHM_SETTINGS[name] = algorithm, schema


def algorithm_for(settings: AlgorithmSettings) -> Algorithm:
    with _registering:
        _as_pytree(type(settings))
    algorithm = type(settings).algorithm(settings)
    algorithm = DistanceMonitor(algorithm) if settings.monitor_distance else algorithm
    return Verified(algorithm) if settings.tests_commits else algorithm


def require_suited(algo: str, spaces: Spaces) -> None:
    if need := unmet_need(ALGORITHM_SETTINGS[algo].kind, spaces):
        able = [name for name, it in ALGORITHM_SETTINGS.items() if not unmet_need(it.kind, spaces)]
        raise UsageError(f"{algo} needs {need}. For these spaces, use {listed(able, 'or')}.")


@cache
def _as_pytree(schema: type[AlgorithmSettings]) -> None:
    """Real-valued settings enter compiled code as data, so changing one compiles nothing."""
    reals = [name for name, field in schema.model_fields.items() if field.annotation is float]
    others = [name for name in schema.model_fields if name not in reals]

    def pick(names: list[str], settings: AlgorithmSettings) -> tuple[Any, ...]:
        return tuple(getattr(settings, name) for name in names)

    def rebuild(fixed: Any, values: Any) -> AlgorithmSettings:
        return schema.model_construct(**dict(zip(others + reals, (*fixed, *values), strict=True)))

    data, fixed = partial(pick, reals), partial(pick, others)
    jax.tree_util.register_pytree_node(schema, lambda it: (data(it), fixed(it)), rebuild)


for _name, _algorithm in _BUILT_IN.items():
    ALGORITHM_SETTINGS[_name].algorithm = _algorithm
