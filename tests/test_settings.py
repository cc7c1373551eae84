import gymnax
import numpy as np
import pytest
from gymnax.wrappers.purerl import StickyActionWrapper
from support import ROUND, SMALL
from toy_envs import BrightSide, Doubles, Shifted

import anps
from anps import presets
from anps.runs.plan import plan_new
from anps.settings.catalogue import ALGORITHM_SETTINGS
from anps.settings.run import RunSettings


def config(env="CartPole-v1", file=None, **given):
    return plan_new(env, file, given).config


@pytest.fixture
def toml(tmp_path):
    def write(content):
        path = tmp_path / "settings.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "steps",
    [
        "1000000",
        "1_000_000",
        "1e6",
        "1M",
        "1m",
        "1000k",
        "1,000,000",
        " 1 000 000",
        1e6,
        np.int64(10**6),
    ],
)
def test_step_counts_as_people_type_them(steps):
    assert config(steps=steps).run.steps == 10**6


@pytest.mark.parametrize(
    "steps", ["0", "-5", "1.5", "1,5M", "1.000", "nan", "inf", "1e999999", "", True]
)
def test_step_counts_that_make_no_sense(steps):
    with pytest.raises(anps.UsageError, match="steps can't be"):
        config(steps=steps)


def test_steps_round_up_to_whole_rounds():
    assert config(steps="1.5k").total_steps == 2048


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"gamma": 1.5}, "gamma can't be 1.5"),
        ({"gamma": True}, "should be a number"),
        ({"learning_rate": "nan"}, "finite"),
        ({"rho_bar": "nan"}, "rho_bar"),
        ({"hidden": [64, 0]}, "hidden"),
        ({"activation": "rleu"}, "'relu'"),
        ({"algo": "svppo"}, "Did you mean 'sv-ppo'"),
        ({"algo": "ppo", "gate": "static"}, "setting of sv-ppo, not of ppo"),
        ({"preset": "best"}, "'paper'"),
    ],
)
def test_bad_settings_are_named(given, words):
    with pytest.raises(anps.UsageError, match=words):
        config(**given)


def test_later_sources_win(toml):
    file = toml("epochs = 3\nclip = 0.3\ntrace_weight = 'next'")
    settings = config("Pendulum-v1", file, clip=0.1, preset="paper").algorithm
    assert config("anps/FourRooms", preset="paper").algorithm.gae_lambda == 0
    assert (settings.gamma, settings.hidden) == (0.99, (128, 128))
    assert (settings.center_advantages, settings.trace_weight) == (False, "next")
    assert (settings.epochs, settings.clip) == (3, 0.1)


def test_commit_every_selects_the_static_gate(toml):
    assert config().algorithm.gate == "dynamic"
    assert config(file=toml("gate = 'dynamic'"), commit_every=2).algorithm.gate == "static"


@pytest.mark.parametrize(
    ("env", "family"),
    [
        ("CartPole-v1", "discrete"),
        (Shifted, "tabular"),
        (Doubles, "continuous"),
        (BrightSide, "pixels"),
        ("gymnax/Pendulum-v1", "continuous"),
        ("gymnax/Freeway-MinAtar", "minatar"),
        (StickyActionWrapper(gymnax.make("Breakout-MinAtar")[0], 0.1), "minatar"),
    ],
)
def test_defaults_follow_from_the_spaces_and_the_suite(env, family):
    assert plan_new(env, None, {}).source.family == family


@pytest.mark.parametrize("preset", presets.PRESETS)
@pytest.mark.parametrize("family", presets.FAMILIES)
def test_presets_hold_only_real_settings(family, preset):
    schemas = [RunSettings, *ALGORITHM_SETTINGS.values()]
    assert presets.values(family, preset).keys() <= {n for s in schemas for n in s.model_fields}


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfgae_lambda = 0.5\r\nhidden = [8, 8]\r\n",
        "gae-lambda = '0.5'\nHidden = '8 8'",
        "# λ\n\n  gae_lambda=5e-1 # half\nhidden = [8.0, '8',]",
    ],
)
def test_files_as_people_save_them(toml, content):
    assert config(file=toml(content)) == config(gae_lambda=0.5, hidden=(8, 8))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("gamma = 0.9".encode("utf-16"), "not UTF-8"),
        ("steps = 1M\n", "steps = 1M"),
        ("gamma = 0,9", "gamma = 0,9"),
        ("gae_lambda = 0.9\ngae-lambda = 0.8", "twice"),
        ("[training]\ngamma = 0.9", "top of the file"),
        ("format_version = 2", "Upgrade anps"),
    ],
)
def test_files_that_are_ambiguous(toml, content, words):
    with pytest.raises(anps.UsageError, match=words):
        config(file=toml(content))


@pytest.mark.parametrize("env", ["Pendulum-v1", "gymnax/Pendulum-v1"])
def test_a_runs_config_repeats_it(env, tmp_path):
    settings = SMALL | {"env_kwargs": {"g": 1.0}, "steps": 8 * ROUND, "rho_bar": np.inf}
    first = anps.train(env, seed=3, out=tmp_path / "a", **settings)
    anps.train(config=tmp_path / "a/config.toml", out=tmp_path / "b")
    for name in ("config.toml", "metrics.csv", "policy.safetensors"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()

    for change in ({"seed": 4}, {"env_kwargs": {"g": 9.0}}, {"algo": "ppo"}, {"preset": "paper"}):
        other = anps.train(config=tmp_path / "a/config.toml", **change)
        assert other.eval_return != first.eval_return
