"""What replay holds, gives back and saves."""

from dataclasses import replace

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from support import rollouts, same_trees
from test_collectors import SUITES

import anps
from anps.envs.lookup import find
from anps.envs.protocols import Source, Transition
from anps.envs.spaces import Spaces
from anps.runs.replay_files import ReplayFiles
from anps.runs.store import Folder, Memory
from anps.settings.off_policy import ReplaySettings
from anps.training.replay import Replay, bytes_a_step

COUNTING = Source("", Spaces(Box(0, 99, (1,)), Discrete(2)), None)


def replay_for(source, capacity=100, streams=1, **settings):
    settings = ReplaySettings(num_envs=streams, rollout_steps=7, **settings)
    return Replay(source, settings, capacity, streams)


def steps(seen, reached, terminated=(), truncated=()):
    """One stream's, each with a reward of 1. The flags are given as indices."""
    seen, reached = (np.float32(x)[:, None, None] for x in (seen, reached))
    flags = (np.isin(np.arange(len(seen)), x)[:, None] for x in (terminated, truncated))
    ones = np.ones((len(seen), 1), np.float32)
    return Transition(seen, ones.astype(np.int32), None, ones, *flags, reached)


def targets(rollout, **settings):
    """With a value of 8 everywhere."""
    replay = replay_for(COUNTING, gamma=0.5, n_step=3, **settings)
    replay.add(rollout)
    batch = replay.batch(np.arange(replay.end))
    return (batch.reward + 8 * batch.discount).tolist(), batch.reached[0].ravel().tolist()


def test_three_step_returns_stop_where_the_episode_or_the_data_does():
    assert targets(steps([0, 1, 2, 3], [1, 2, 3, 4])) == ([2.75, 2.75, 3.5, 5], [3, 4, 4, 4])
    twice = [0, 1, 0, 1], [1, 2, 1, 2]
    assert targets(steps(*twice, truncated=[1, 3])) == ([3.5, 5] * 2, [2] * 4)
    assert targets(steps(*twice, terminated=[1, 3]))[0] == [1.5, 1] * 2
    # An episode that breaks off with no flag, as on resuming.
    assert targets(steps(*twice)) == ([3.5, 5] * 2, [2] * 4)


def test_stacked_frames_are_those_that_the_policy_saw():
    env = SUITES["factory"](truncates=True, length=5)
    replay, seen = replay_for(find(env, {}), streams=2, frame_stack=3), []
    for rollout, _ in rollouts(env, frame_stack=3):
        replay.add(rollout)
        seen += rollout.observation.ravel().tolist()
    batch = replay.batch(np.arange(replay.end))
    for (newest, memory), ahead in ((batch.seen, 0), (batch.reached, 1)):
        stacks = np.hstack([memory.frames[0][..., 0], newest])
        assert (stacks == np.add.outer(seen, np.arange(-2, 1) + ahead).clip(min=0)).all()


@pytest.mark.parametrize("suite", SUITES)
def test_after_wrapping_it_holds_real_transitions_and_nothing_else(suite):
    env = SUITES[suite](truncates=False)
    replay = replay_for(find(env, {}), capacity=16, streams=2)
    for rollout, _ in rollouts(env, count=6):
        replay.add(rollout)
    batch = replay.sample(np.random.default_rng(0), (200,))
    found = zip(batch.seen[0].flat, batch.reached[0].flat, batch.discount > 0, strict=True)
    assert set(found) == {(0, 1, True), (1, 2, True), (2, 3, False)}


def film(random, rounds, streams, ending, overlap):
    """Rollouts of stacks of four frames, which shift along or, without `overlap`, all change."""

    def fresh():
        return random.integers(256, size=(streams, 4, 9, 9), dtype=np.uint8)

    seen = fresh()
    for _ in range(rounds):
        rows = []
        for _ in range(7):
            reached, ended = fresh(), random.random(streams) < ending
            reached[:, :-1] = seen[:, 1:] if overlap else reached[:, :-1]
            zeros = np.zeros(streams, np.int32)
            rows.append(Transition(seen, zeros, None, np.float32(zeros), ended, ended, reached))
            seen = np.where(ended[:, None, None, None], fresh(), reached)
        yield jax.tree.map(lambda *x: np.array(x), *rows)


@given(
    st.integers(1, 3), st.integers(21, 300), st.sampled_from([0, 0.1, 1]), st.booleans(), st.data()
)
def test_images_come_back_whole_from_any_checkpoint(streams, capacity, ending, overlap, data):
    source = replace(COUNTING, spaces=Spaces(Box(0, 255, (4, 9, 9), np.uint8), Discrete(2)))
    store, end, history = Memory(), 0, []
    replay = replay_for(source, capacity, streams)
    files = ReplayFiles(store, replay, 0)
    *played, abandoned = film(np.random.default_rng(0), 26, streams, ending, overlap)
    for rollout in played:
        replay.add(rollout)
        end, history = replay.end, [*history, rollout]
        if data.draw(st.integers(0, 4)) == 0 or rollout is played[-1]:
            replay.add(abandoned)
            with files.saving(end):
                pass
            replay = replay_for(source, capacity, streams)
            files = ReplayFiles(store, replay, end)
        held = np.arange(max(0, end - capacity), end)
        whole = jax.tree.map(lambda *x: np.concatenate(x).reshape(-1, *x[0].shape[2:]), *history)
        batch = replay.batch(held)
        assert (batch.seen[0] == whole.observation[held]).all()
        assert (batch.reached[0] == whole.next_observation[held]).all()


def test_a_checkpoint_that_was_never_finished_spoils_nothing(tmp_path):
    replay = replay_for(COUNTING, capacity=48)
    files = ReplayFiles(Folder(tmp_path), replay, 0)

    def add_round():
        replay.add(steps(*(np.arange(7) + replay.end + x for x in (0, 1))))

    for _ in range(10):
        add_round()
        with files.saving(replay.end):
            pass
    assert len(list(tmp_path.rglob("*.safetensors"))) == 17  # Of the 24 that were written.
    saved = replay.batch(np.arange(22, 70))
    for _ in range(10):
        add_round()
    with pytest.raises(KeyboardInterrupt), files.saving(replay.end):
        raise KeyboardInterrupt
    restored = replay_for(COUNTING, capacity=48)
    ReplayFiles(Folder(tmp_path), restored, 70)
    assert same_trees(restored.batch(np.arange(22, 70)), saved)


def test_atari_frames_are_saved_once_and_a_million_steps_fit(tmp_path):
    assert 7056 < bytes_a_step(find("ALE/Pong-v5", {})) < 8000
    store, source = Folder(tmp_path), find("ALE/Breakout-v5", {})
    replay = replay_for(source, capacity=10_000, streams=2)
    files = ReplayFiles(store, replay, 0)
    for rollout, _ in rollouts("ALE/Breakout-v5", count=40, end_on_life_loss=True):
        replay.add(rollout)
    with files.saving(replay.end):
        pass
    assert sum(x.stat().st_size for x in tmp_path.rglob("*.safetensors")) < 8000 * replay.end
    last = replay.batch(np.arange(replay.end - 14, replay.end))
    assert (last.seen[0] == rollout.observation.reshape(14, 4, 84, 84)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"buffer_size": 10**12}, r"[\d,.]+ GB.*buffer_size"),
        ({"batch_size": 10**6, "hidden": [10_000] * 2}, r"GB.*batch_size"),
        ({"buffer_size": 10}, "one round"),
        ({"warmup_steps": 5000, "steps": 1000}, "before its first update"),
        ({"recurrent": True}, "a2c and reinforce, not of dqn"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(anps.UsageError, match=message):
        anps.train(gymnasium.make_vec("CartPole-v1", 4), "dqn", **settings)
