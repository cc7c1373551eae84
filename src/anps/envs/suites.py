"""The suites whose ids carry a prefix. Each is imported only when it is asked for."""

import importlib
import importlib.util
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from anps.envs.imports import deferring
from anps.envs.protocols import Source
from anps.errors import UsageError, missing_extra, suggest


class Suite(NamedTuple):
    prefix: str
    extra: str
    """Its adapter is `anps.envs.<extra>_suite`, with `from_id` and `registered_ids`."""
    package: str

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    def adapter(self) -> ModuleType:
        if not self.is_installed:
            raise missing_extra(f"An environment from {self.prefix}", self.extra)
        with deferring("seaborn"):  # With pandas and SciPy, it takes gymnax a second and 100 MB.
            return importlib.import_module(f"anps.envs.{self.extra}_suite")

    def ids(self) -> list[str]:
        return [f"{self.prefix}/{env_id}" for env_id in self.adapter().registered_ids()]

    def find(self, name: str, kwargs: Mapping[str, Any]) -> Source:
        if name not in self.ids():
            hint = suggest(name, self.ids()) or " `anps list` shows the known ones."
            raise UsageError(f"There is no environment '{name}'.{hint}")
        # The same object for the same request, so that a second run compiles nothing.
        request = f"{name} {sorted(kwargs.items())}"
        if request not in _found or any(np.size(value) > 1 for value in kwargs.values()):
            _found[request] = self.adapter().from_id(name, name.partition("/")[2], kwargs)
        return _found[request]


SUITES = {
    suite.prefix: suite
    for suite in (
        Suite("ALE", "atari", "ale_py"),
        Suite("brax", "brax", "brax"),
        Suite("envpool", "envpool", "envpool"),
        Suite("gymnax", "gymnax", "gymnax"),
        Suite("playground", "playground", "mujoco_playground"),
    )
}
_found: dict[str, Source] = {}
