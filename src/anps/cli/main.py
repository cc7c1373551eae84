"""The entry point: choose a verb, run it, and turn the outcome into output and an exit status."""

import argparse
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import anps
from anps.cli import check, compare, export, lab, record, report, resume, train, tune, video
from anps.cli import eval as eval_verb
from anps.cli import list as list_verb
from anps.cli.flags import Parser
from anps.errors import RunError, UsageError, suggest
from anps.runs.process import Terminated, hangups, stop_on_signals

_VERBS = {
    "check": check,
    "train": train,
    "resume": resume,
    "eval": eval_verb,
    "compare": compare,
    "tune": tune,
    "report": report,
    "export": export,
    "video": video,
    "record": record,
    "lab": lab,
    "list": list_verb,
}


def main() -> NoReturn:
    stop_on_signals(signal.SIGINT, signal.SIGTERM, *hangups())
    sys.exit(run(sys.argv[1:]))


def run(words: list[str]) -> int:
    try:
        arguments = _parse(words)
        verb, as_json = _VERBS[arguments.pop("verb")], arguments.pop("json", False)
        with _output_to_stderr():
            result = verb.run(**arguments)
        print(json.dumps(result) if as_json else verb.describe(result), flush=True)
        return 0 if result.get("ok", True) else 1
    except UsageError as error:
        return _fail(f"error: {error}", error, 2)
    except RunError as error:
        return _fail(f"failed: {error}", error, 1)
    except KeyboardInterrupt as error:
        return _fail("stopped.", error, 143 if isinstance(error, Terminated) else 130)
    except BrokenPipeError:  # As in `anps list | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return 0


def _parse(words: list[str]) -> dict[str, Any]:
    parser = Parser(prog="anps", description=anps.__doc__)
    parser.add_argument("--version", action="version", version=f"anps {anps.__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")
    for name, verb in _VERBS.items():
        command = verbs.add_parser(name, help=verb.__doc__, description=verb.__doc__)
        command.add_argument("--json", action="store_true", help="Print one JSON object.")
        verb.add_arguments(command)
    if words and not words[0].startswith("-") and words[0] not in _VERBS:
        hint = suggest(words[0], _VERBS) or f" Choose from: {', '.join(_VERBS)}."
        raise UsageError(f"There is no command '{words[0]}'.{hint}")
    if words and words[0] in _VERBS:
        namespace = argparse.Namespace(verb=words[0])
        return vars(verbs.choices[words[0]].parse_flags(words[1:], namespace))
    return vars(parser.parse_args(words or ["--help"]))


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep standard output for the result, whatever an environment or a C library prints."""
    handler = _LogHandler()
    logging.getLogger("anps").addHandler(handler)
    logging.getLogger("anps").setLevel(logging.INFO)
    real_stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(real_stdout, 1)
        os.close(real_stdout)
        logging.getLogger("anps").removeHandler(handler)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because the live display swaps `sys.stderr` while it runs.
        print(f"anps: {record.getMessage()}", file=sys.stderr)


def _fail(message: str, error: BaseException, status: int) -> int:
    print("anps:", message, *getattr(error, "__notes__", []), file=sys.stderr)
    return status
