"""Write a saved policy as ONNX, to run without Python or JAX."""

from typing import Any

from anps.cli.flags import Parser, add_saved_policy
from anps.runs.process import configure


def add_arguments(parser: Parser) -> None:
    add_saved_policy(parser)
    parser.add_argument("--out", metavar="FILE.onnx", help="Unset: beside the policy file.")


def run(
    path: str, out: str | None = None, best: bool = False, network: str | None = None
) -> dict[str, Any]:
    configure()
    from anps.runs.deploy import load_as_trained
    from anps.runs.find_policy import chosen_policy_file
    from anps.shipping.export import export

    file = chosen_policy_file(path, best=best)
    out = out or str(file.with_suffix(".onnx"))
    return {"onnx": out, "policy": str(file), **export(load_as_trained(file, network), out)}


def describe(result: dict[str, Any]) -> str:
    lines = [f"Wrote {result['onnx']} from {result['policy']}"]
    for role in ("inputs", "outputs"):
        lines += [role.capitalize(), *(f"  {name}: {kind}" for name, kind in result[role].items())]
    return "\n".join(lines)
