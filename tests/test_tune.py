import tomllib

import pytest
from support import SMALL

import anps
from anps.studies import tune as module

ENV = "gymnax/CartPole-v1"
SETTINGS = SMALL | {"algo": "ppo", "steps": 1280, "eval_every": 320, "seeds": 2, "gamma": 0.9}


def test_a_search_prunes_resumes_and_writes_a_file_that_train_takes(tmp_path, monkeypatch):
    whole = anps.tune(ENV, trials=8, out=tmp_path / "a", **SETTINGS)
    assert whole.trials == 8 and whole.pruned > 0 and whole.failed == 0
    rows = [len(file.read_text().splitlines()) for file in tmp_path.glob("a/trial-*/*/metrics.csv")]
    assert sum(count < max(rows) for count in rows) == 2 * whole.pruned
    assert whole.settings and not whole.settings.keys() & SETTINGS.keys()
    assert sum(whole.returns["tuned"]) > sum(whole.returns["defaults"])

    stages, score_after = iter(range(10)), module.score_after

    def interrupted(*arguments):
        if next(stages, None) is None:
            raise KeyboardInterrupt
        return score_after(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, "score_after", interrupted)
        anps.tune(ENV, trials=8, out=tmp_path / "b", **SETTINGS)
    again = anps.tune(ENV, trials=8, out=tmp_path / "b", **SETTINGS)
    assert (again.settings, again.returns, again.pruned) == (
        whole.settings,
        whole.returns,
        whole.pruned,
    )

    assert "seeds" not in tomllib.loads(whole.config.read_text())
    run = anps.train(config=whole.config, seed=2)
    assert run.eval_return == whole.returns["tuned"][0]
    with pytest.raises(anps.UsageError, match=r"gamma = 0\.9,"):
        anps.tune(ENV, out=tmp_path / "a", **SETTINGS | {"gamma": 0.8})
    with pytest.raises(anps.UsageError, match="holds a search over"):
        anps.tune(ENV, out=tmp_path / "a", clip=0.2, **SETTINGS)
    assert anps.load(tmp_path / "a" / "trial-0")


def test_a_winner_that_fails_its_check_gives_way_to_the_defaults(tmp_path, monkeypatch):
    rising = iter(range(99))
    monkeypatch.setattr(module, "score_after", lambda *_: next(rising))
    monkeypatch.setattr(module, "suggest_settings", lambda *_: {"learning_rate": 0.0})
    result = anps.tune(ENV, trials=2, out=tmp_path, **SETTINGS)
    assert sum(result.returns["tuned"]) < sum(result.returns["defaults"])
    assert result.settings == {} and "learning_rate" not in result.config.read_text()
