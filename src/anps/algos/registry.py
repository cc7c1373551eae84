"""Algorithms by their settings' class."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax

from anps.algos.distance_monitor import DistanceMonitor
from anps.algos.ppo import PPO
from anps.algos.protocol import Algorithm
from anps.algos.sv_ppo import SVPPO
from anps.settings.algorithms import AlgorithmSettings, PPOSettings, SVPPOSettings

_ALGORITHMS: dict[type[AlgorithmSettings], Callable[[Any], Algorithm]] = {
    PPOSettings: PPO,
    SVPPOSettings: SVPPO,
}


def algorithm_for(settings: AlgorithmSettings) -> Algorithm:
    algorithm = _ALGORITHMS[type(settings)](settings)
    return DistanceMonitor(algorithm) if settings.monitor_distance else algorithm


def _register(schema: type[AlgorithmSettings]) -> None:
    """Real-valued settings enter compiled code as data, so changing one compiles nothing."""
    reals = [name for name, field in schema.model_fields.items() if field.annotation is float]
    others = [name for name in schema.model_fields if name not in reals]

    def pick(names: list[str], settings: AlgorithmSettings) -> tuple[Any, ...]:
        return tuple(getattr(settings, name) for name in names)

    def rebuild(fixed: Any, values: Any) -> AlgorithmSettings:
        return schema.model_construct(**dict(zip(others + reals, (*fixed, *values), strict=True)))

    data, fixed = partial(pick, reals), partial(pick, others)
    jax.tree_util.register_pytree_node(schema, lambda it: (data(it), fixed(it)), rebuild)


for _schema in _ALGORITHMS:
    _register(_schema)
