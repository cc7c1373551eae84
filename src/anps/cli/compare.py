"""Train environments × algorithms × seeds, and say whether the algorithms differ."""

from pathlib import Path
from typing import Any

from anps.cli.flags import Parser, add_all_settings, add_ray, keyword_arguments
from anps.cli.repeating import resumed_by_repeating
from anps.errors import RunError
from anps.runs.process import configure


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s ENV... [--algos A B] [--seeds K] [--steps N] [--out DIR] [settings]"
    parser.epilog = (
        "Run the same command again to go on where it stopped. --seeds is 5 unless given."
    )
    parser.add_argument("envs", nargs="*", metavar="ENV", help="The environments.")
    parser.add_argument("--algos", nargs="+", metavar="NAME", help="Unset: ppo sv-ppo.")
    parser.add_argument(
        "--variant",
        nargs="+",
        action="append",
        metavar=("NAME", "KEY=VALUE"),
        help="A further arm, with its own settings. Can be repeated.",
    )
    parser.add_argument("--out", metavar="DIR", help="The study's folder. Unset: one in runs/.")
    parser.add_argument("--config", metavar="FILE", help="A study file. Flags win.")
    add_ray(parser)
    add_all_settings(parser)


def run(
    out: str | None = None, config: str | None = None, ray: str | None = None, **settings: Any
) -> dict[str, Any]:
    configure()
    from anps.cli.display import display
    from anps.reports import tables
    from anps.runs.store import REPORT, Folder
    from anps.studies.compare import PlannedStudy
    from anps.studies.design import design_study

    envs, algos = settings.pop("envs", []), settings.pop("algos", [])
    variants = {
        name: keyword_arguments("--variant", words) for name, *words in settings.pop("variant", [])
    }
    file = Path(config).expanduser() if config else None
    planned = PlannedStudy(design_study(envs, algos, variants, file, settings))
    path = Path(out).expanduser() if out else Path("runs", planned.name)
    title = f"Comparing {planned.size} runs in {path}"
    with resumed_by_repeating(), display(title, study=path) as show:
        study = planned.run(Folder(path), show, ray)

    if study.failures or not study.comparison:
        heading = f"{len(study.failures)} of {planned.size} runs failed."
        advice = f"The rest are in {path / REPORT}. Run the same command to try these again."
        raise RunError("\n".join([heading, *study.failures[:10], advice]))
    comparison = study.comparison
    return {
        "study": str(path),
        "report": str(path / REPORT),
        **comparison.summary(),
        "text": "\n".join(
            [
                tables.as_text(tables.task_table(comparison)),
                tables.as_text(tables.overall_table(comparison)),
                *tables.findings(comparison),
            ]
        ),
    }


def describe(result: dict[str, Any]) -> str:
    return f"{result['text']}\nCurves and settings: {result['report']}"
