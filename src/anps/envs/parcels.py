"""Sending environments, and the user's code that they need, to another machine."""

import site
import sys
import sysconfig
import tempfile
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from anps.errors import NotPortable, describe
from anps.processes import pickled


class Parcel(NamedTuple):
    content: bytes
    modules: tuple[tuple[str, bytes], ...]
    """Each imported module that is not installed: its path under `sys.path`, and its text."""

    @classmethod
    def of(cls, thing: Any) -> Parcel:
        try:
            return cls(pickled(thing), _own_modules())
        except Exception as error:
            raise NotPortable(f"The run can't be sent elsewhere: {describe(error)}.") from error

    def opened(self) -> Any:
        folder = Path(_module_folder().name)
        for name, text in self.modules:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)
        sys.path_importer_cache.pop(str(folder), None)
        try:
            return _unpickled(self.content)
        except Exception as error:
            raise NotPortable(f"The run can't be loaded elsewhere: {describe(error)}.") from error


# The same object each time, so that an environment's seeds share its compiled code.
_unpickled = lru_cache(maxsize=64)(cloudpickle.loads)


@cache
def _module_folder() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    sys.path.append(folder.name)  # Last, since a package installed here has its other files too.
    return folder


def _own_modules() -> tuple[tuple[str, bytes], ...]:
    installed = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]
    installed += [*site.getsitepackages(), site.getusersitepackages()]
    installed += [str(Path(__file__).parents[1])]
    found = []
    for name, module in sys.modules.copy().items():
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if str(file).endswith(".py") and not str(file).startswith(tuple(installed)):
            ending = "/__init__.py" if str(file).endswith("__init__.py") else ".py"
            with suppress(OSError):
                found.append((name.replace(".", "/") + ending, Path(str(file)).read_bytes()))
    return tuple(found)
