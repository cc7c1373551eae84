"""Where a run's files go: a folder, or memory when the user asked for none."""

import io
import os
import re
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, Protocol

import filelock

from anps.errors import MachineError, UsageError

CONFIG = "config.toml"
METRICS = "metrics.csv"
POLICY = "policy.safetensors"
BEST = "best.safetensors"
REPORT = "report.html"
CHECKPOINT = "checkpoint/state.safetensors"
_LOCK = "checkpoint/lock"

PathLike = str | os.PathLike[str]


class Store(Protocol):
    @property
    def path(self) -> Path | None: ...

    def has(self, name: str) -> bool: ...

    def open(self, name: str) -> BinaryIO:
        """For reading a little at a time."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, content: bytes) -> None:
        """Replace a file whole: whatever happens, a reader finds the old one or the new."""

    def edit(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A file that may be read and cut short, and to whose end every write goes."""

    def sync(self, name: str) -> None:
        """Make the edits so far survive a power cut."""

    def keep_only(self, folder: str, names: Container[str]) -> None:
        """Delete the other files in `folder`."""

    def locked(self) -> AbstractContextManager[object]:
        """Keep other trainers out."""

    def child(self, name: str) -> Store: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def open(self, name: str) -> BinaryIO:
        try:
            return (self.path / name).open("rb")
        except OSError as error:
            raise UsageError(f"Can't read {self.path / name}: {error.strerror}.") from None

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        target = self.path / name
        draft = target.with_name(f".{target.name}.partial")
        with _writing(target), ExitStack() as cleanup:
            target.parent.mkdir(parents=True, exist_ok=True)
            cleanup.callback(draft.unlink, missing_ok=True)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)

    @contextmanager
    def edit(self, name: str) -> Iterator[BinaryIO]:
        with _writing(self.path / name), (self.path / name).open("a+b") as file:
            yield file

    def sync(self, name: str) -> None:
        with self.edit(name) as file:
            os.fsync(file.fileno())

    def keep_only(self, folder: str, names: Container[str]) -> None:
        for file in (self.path / folder).glob("*"):
            if f"{folder}/{file.name}" not in names:
                with _writing(file):
                    file.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            (self.path / _LOCK).parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=2)  # The workers of a killed command take a moment to stop.
        except filelock.Timeout:
            raise UsageError(f"Another process is training in {self.path}.") from None
        except OSError as error:
            raise UsageError(f"Can't write to {self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def names(self) -> list[str]:
        found = (x.relative_to(self.path).as_posix() for x in self.path.rglob("*") if x.is_file())
        return [name for name in found if name != _LOCK]

    def child(self, name: str) -> Folder:
        return Folder(self.path / name)


class Memory:
    path = None

    def __init__(self) -> None:
        self._files: dict[str, io.BytesIO] = {}

    def has(self, name: str) -> bool:
        return name in self._files

    def open(self, name: str) -> BinaryIO:
        return io.BytesIO(self.read(name))

    def read(self, name: str) -> bytes:
        return self._files[name].getvalue()

    def write(self, name: str, content: bytes) -> None:
        self._files[name] = io.BytesIO(content)

    def edit(self, name: str) -> AbstractContextManager[BinaryIO]:
        file = self._files.setdefault(name, io.BytesIO())
        file.seek(0, io.SEEK_END)
        return nullcontext(file)

    def sync(self, name: str) -> None:
        """Memory is as durable as it will get."""

    def keep_only(self, folder: str, names: Container[str]) -> None:
        self._files = {
            k: v for k, v in self._files.items() if k in names or not k.startswith(folder)
        }

    def locked(self) -> AbstractContextManager[object]:
        return nullcontext()

    def child(self, name: str) -> Memory:
        return Memory()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(f"Can't write {path}: {error.strerror}.") from error


def label(store: Store, name: str) -> str:
    return str(store.path / name) if store.path else name


def folder_name(env: str) -> str:
    return re.sub(r"[^\w.-]+", "-", env.rpartition(":")[2]).strip("-")


def seed_store(parent: Store, seed: int) -> Store:
    return parent.child(f"seed-{seed}")


def require_no_run(store: Store) -> None:
    found = [name for name in (CONFIG, METRICS, POLICY, BEST, CHECKPOINT) if store.has(name)]
    if found:
        raise UsageError(
            f"{store.path} already holds a run ({found[0]}), and a run is never overwritten. "
            f"Choose another folder, or continue this one with: anps resume {store.path}"
        )


def open_run(path: PathLike) -> Folder:
    folder = Folder(Path(path).expanduser())
    if not folder.path.exists():
        raise UsageError(f"There is no folder {folder.path}.")
    if not folder.has(CONFIG):
        raise UsageError(f"{folder.path} is not a run folder: it has no {CONFIG}.")
    return folder
