"""Choosing the collector for a source."""

import jax

from anps.algos.protocol import Algorithm
from anps.envs.protocols import DeviceSource, HostSource, Source
from anps.settings.resolve import Config
from anps.training.collector import Collector
from anps.training.device_collector import DeviceCollector
from anps.training.devices import devices_for
from anps.training.host_collector import HostCollector


def collector_for(config: Config, source: Source, algorithm: Algorithm) -> Collector:
    if isinstance(source, DeviceSource):
        return DeviceCollector(source.env, algorithm, devices_for(config))
    assert isinstance(source, HostSource)
    count = config.algorithm.num_envs // jax.process_count()
    env = source.open(count, 1 if config.data else config.run.processes)
    return HostCollector(env, source.spaces, algorithm, devices_for(config))
