import json
import re
from html.parser import HTMLParser

import pytest
from support import ROUND, SMALL, TOYS, StopAt, command, flags
from toy_device_envs import device_counter
from toy_envs import Counter, Shifted

import anps

BRIEF = SMALL | {"steps": 4 * ROUND, "eval_episodes": 2}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text


def test_a_real_difference_is_found_and_an_imagined_one_is_not(tmp_path):
    variants = {"frozen": {"learning_rate": 0}, "same": {"algo": "ppo"}}
    settings = SMALL | {"steps": 20 * ROUND, "learning_rate": 0.01, "eval_episodes": 8}
    study = anps.compare(Shifted, ["ppo"], variants=variants, seeds=8, out=tmp_path, **settings)

    ppo, frozen, same = study.comparison.arms
    assert ppo.iqm.value == 1 > frozen.iqm.high
    assert "frozen did worse than ppo" in frozen.verdict
    assert "can't separate same from ppo" in same.verdict
    assert same.improvement.value == 0.5
    for page in (tmp_path / "report.html", anps.report(tmp_path, out=tmp_path / "again.html")):
        assert "frozen did worse than ppo" in Page(page).text


def test_a_study_repeats_no_finished_work(tmp_path):
    envs, settings = ["CartPole-v1", "gymnax/CartPole-v1"], BRIEF | {"out": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        anps.compare(envs, seeds=2, callback=StopAt(2 * ROUND), **settings)
    anps.compare(envs, seeds=2, **settings)

    reports = []
    study = anps.compare(
        config=tmp_path / "study.toml", seeds=3, out=tmp_path, callback=reports.append
    )
    assert {report.seed for report in reports} == {2}
    assert [run.metrics["round"].tolist() for run in study.runs["ppo"]] == [[1, 2, 3, 4]] * 6
    assert anps.load(tmp_path / "CartPole-v1/ppo").act([0, 0, 0, 0]) in (0, 1)

    with pytest.raises(anps.UsageError, match=r"trained with gamma = 0\.99"):
        anps.compare(envs, gamma=0.5, **settings)


def test_a_failed_run_spares_the_others(tmp_path):
    envs = [device_counter(length=50, nan_at=20), "gymnax/CartPole-v1"]
    study = anps.compare(envs, seeds=1, out=tmp_path, **BRIEF)
    assert len(study.failures) == 2
    assert "NaN" in study.failures[0]
    assert study.comparison.left_out == ["<DeviceCounter>"]
    assert "not finished" in Page(tmp_path / "report.html").text


def test_the_command_goes_on_in_the_same_folder(tmp_path):
    words = ["compare", f"{TOYS}:Counter", "--algos", "ppo", "--seeds", 2, *flags(**BRIEF)]
    words += ["--variant", "static", "commit-every=2", "--max-hold", 3]
    result = json.loads(command(*words, "--json", cwd=tmp_path).stdout)
    task = result["arms"][1]["tasks"][0]
    assert (task["returns"], task["lifespan"]) == ([3, 3], 2)

    again = command(*words, cwd=tmp_path)
    assert result["report"] in again.stdout
    assert "can't separate static from ppo" in again.stdout
    assert "done" not in again.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"algos": ["ppo"]}, "at least two"),
        ({"algos": ["ppo"], "variants": {"../up": {}}}, "won't do"),
        ({"algos": ["ppo"], "variants": {"b": {"algo": "ppo"}}, "patience": 3}, "No arm"),
        ({"variants": {"a": {}, "b": {"gama": 1}}}, "Did you mean 'gamma'"),
        ({"envs": ["CartPole-v1", "CartPole-v1"]}, "Two of the environments"),
        ({"envs": ["CartPole-v1", "Nothing-v0"]}, "no environment"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(arguments, words, tmp_path):
    with pytest.raises(anps.UsageError, match=words):
        anps.compare(**{"envs": ["CartPole-v1"], "out": tmp_path} | arguments)
    assert not list(tmp_path.iterdir())


def test_a_runs_page_is_offline_and_shows_names_as_text(algo, tmp_path):
    name = '<script>alert("x")'
    run = anps.train(Counter, algo, out=tmp_path / name, **BRIEF)
    page = Page(run.path / "report.html")
    assert name in page.text
    assert "script" not in page.tags
    assert not {"src", "href"} & {key for key, _ in page.attributes}
    assert ("Value difference" in page.text) == (algo == "sv-ppo")
    lines = [value for key, value in page.attributes if key == "points"]
    assert lines
    assert all(re.fullmatch(r"[\d., ]+", line) for line in lines)


def test_a_report_pools_seeds_but_not_different_settings(tmp_path):
    for name, change in {"a": {}, "b": {"seed": 1}, "copy": {}, "c": {"gamma": 0.5}}.items():
        anps.train(Counter, out=tmp_path / name, **BRIEF | change)
    text = Page(anps.report(tmp_path)).text
    assert "sv-ppo (a): evaluated return 3 after 256 steps, the mean of 2 seeds" in text
    assert "can't separate sv-ppo (c) from sv-ppo (a)" in text
