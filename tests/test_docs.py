import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROUND, SMALL, optimised, trained_return

import anps

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = (re.findall(f"(?s)```{language}\n(.*?)```", page.read_text()) for page in PAGES)
    return [block for page in found for block in page]


@pytest.mark.parametrize(
    "code", blocks("python"), ids=lambda code: re.findall(r"anps.(\w+)", code)[0]
)
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(code)
    runpy.run_path("example.py", run_name="__main__")


def test_the_example_settings_file_is_taken_as_written(tmp_path):
    (text,) = (text for text in blocks("toml") if "variants" not in text)
    (tmp_path / "a.toml").write_text(text)
    run = anps.train(config=tmp_path / "a.toml", steps=ROUND, **SMALL)
    assert (run.env, run.settings["gamma"]) == ("Pendulum-v1", tomllib.loads(text)["gamma"])


def test_the_example_study_file_is_taken_as_written(tmp_path):
    (text,) = (text for text in blocks("toml") if "variants" in text)
    (tmp_path / "a.toml").write_text(text)
    study = anps.compare("CartPole-v1", config=tmp_path / "a.toml", steps=ROUND, seeds=1, **SMALL)
    gates = {arm: runs[0].settings.get("gate") for arm, runs in study.runs.items()}
    assert gates == {"ppo": None, "static": "static", "dynamic": "dynamic"}


def test_the_example_environment_is_learned(tmp_path):
    # Leaving the heater off scores about −1,300.
    assert trained_return(f"{ROOT}/examples/thermostat.py:Thermostat", tmp_path, steps="100k") > -60


def test_the_tutorial_runs_as_written_and_beats_the_rule(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    lines = "".join(re.findall("(?s)```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text()))
    # The comparison alone is cut short.
    lines = lines.replace("4 --steps 500k", "1 --steps 1k --algos sv-ppo --variant copy")
    # Workers would change no result, and other tests have the other cores.
    for line in lines.replace("anps train", "anps train --processes 1").splitlines():
        program, *words = line.split()
        command = [sys.executable, *(["-m", "anps"] if program == "anps" else []), *words]
        printed = subprocess.check_output(command, cwd=tmp_path, text=True, env=optimised())
    gain, margin = map(int, re.findall(r"gain (\S+) ± (\S+)", printed)[0])
    assert gain > margin


def test_the_settings_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/write_settings.py"))
    for table in script["tables"]().values():
        assert table in script["PAGE"].read_text(), "run: python docs/write_settings.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / target).exists()
