"""Reading a settings file."""

import re
import tomllib
from pathlib import Path
from typing import Any

from anps.errors import UsageError

_LARGEST_FILE = 2**20


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    if len(text) > _LARGEST_FILE:
        raise UsageError(f"{path} is over 1 MB, too large to be a settings file.")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}.{_quote_line(text, error)}\n"
            'Write each setting once, as in: gamma = 0.99, steps = "1M", hidden = [64, 64], '
            "anneal = false."
        ) from None


def _quote_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    shown = (c if c.isprintable() else f"<U+{ord(c):04X}>" for c in line.strip()[:200])
    return "\n    " + "".join(shown)
