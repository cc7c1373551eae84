"""Run the paper's experiments, or what is left of them, and write their tables into the docs."""

import argparse

from study_files import RUNS, run_study
from tables import markdown, publish

import anps
from anps.reports import tables

_FEWER_ENVS = {
    "minatar-paper": [f"gymnax/{x}-MinAtar" for x in ("Breakout", "SpaceInvaders", "Asterix")]
}
_TWO_ARMS = {"ppo": {"algo": "ppo"}, "dynamic": {"gate": "dynamic"}}
_PAPER = {"preset": "paper"}
# The paper's gate and Retrace's weights, on the default networks and batches.
_RETRACE = {"trace_weight": "next", "adapt_lambda": False, "patience": 2, "min_overlap": 0}
_MINATAR = _PAPER | {"precision": "float32"}
_CENTRED = {"trace_weight": "next", "center_advantages": True}
# The study file, the settings and, to save time, fewer arms than the file's.
_STUDIES = {
    "minatar": ("minatar", _MINATAR | _CENTRED | {"value_threshold": 0.02}, None),
    "minatar-paper": ("minatar", _MINATAR, _TWO_ARMS),
    "brax": ("brax", _RETRACE | {"value_threshold": 0.005}, _TWO_ARMS),
    "brax-default": ("brax", {}, _TWO_ARMS),
    "brax-paper": ("brax", _PAPER, _TWO_ARMS),
}


def main() -> None:
    names = ["four-rooms", *_STUDIES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"Any of: {', '.join(names)}. Default: all.")
    parser.add_argument("--publish", action="store_true", help="Write the tables into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    for name in arguments.names or names:
        text = _four_rooms() if name == "four-rooms" else _study(name)
        print(text)
        if arguments.publish:
            publish(name, text)


def _four_rooms() -> str:
    result = anps.lab("four-rooms", RUNS / "four-rooms")
    return _paragraphs(result.tables.values(), result.notes)


def _study(name: str) -> str:
    file, settings, arms = _STUDIES[name]
    study = run_study(file, name, _FEWER_ENVS.get(name, ()), variants=arms, **settings)
    both = tables.overall_table(study.comparison), tables.task_table(study.comparison)
    return _paragraphs(both, [" ".join(tables.findings(study.comparison))])


def _paragraphs(rows: list[tables.Table], sentences: list[str]) -> str:
    return "\n".join([*map(markdown, rows), *(f"{sentence}\n" for sentence in sentences)])


if __name__ == "__main__":
    main()
