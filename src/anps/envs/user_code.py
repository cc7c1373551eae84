"""Loading `my_env.py:MyEnv` and `package.module:factory`."""

import importlib
import importlib.util
import sys
import zlib
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from anps.errors import UsageError, describe, suggest


def is_python_object(name: str) -> bool:
    """Whether a name is only a label, which can't be turned back into what it stood for."""
    return name.startswith("<")


def absolute(reference: str) -> str:
    """The reference as it must be written to work from any directory."""
    place, _, attribute = reference.rpartition(":")
    return f"{Path(place).expanduser().resolve()}:{attribute}" if _is_file(place) else reference


def load_module(place: str) -> ModuleType:
    try:
        return _load_file(Path(place)) if _is_file(place) else _load_named(place)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Can't import {place}: {describe(error)}.") from error


def load_attribute(module: ModuleType, place: str, attribute: str) -> Any:
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise UsageError(
            f"{place} has no '{attribute}'.{suggest(attribute, dir(module))}"
        ) from None


def _is_file(place: str) -> bool:
    return place.endswith(".py")


def _load_named(name: str) -> ModuleType:
    _make_importable(Path.cwd())  # As `python -m` would; a console script does not.
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    # Named by place and content: never a clash with a real module, never a stale version.
    name = f"{path.stem}_{zlib.crc32(bytes(path) + path.read_bytes()):08x}"
    if name not in sys.modules:
        _make_importable(path.parent)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
        # No other process can import it by that name, so workers are sent its contents.
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return sys.modules[name]


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
