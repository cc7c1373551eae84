"""Export, against ONNX Runtime, and videos."""

import json
import subprocess
import sys
from functools import partial

import equinox as eqx
import gymnasium
import imageio.v2 as imageio
import jax
import numpy as np
import onnxruntime
import pytest
from gymnasium.vector.utils import batch_space
from messy_envs import Everything, Guarded, PictureOnly, Recall, Residual
from numpy.testing import assert_allclose
from support import ROUND, SMALL, command, some_policy
from toy_envs import BrightSide, Doubles, Shifted

import anps

POLICIES = {
    "box": ("Pendulum-v1", {"activation": "silu", "layer_norm": True}),
    "float64": (Doubles, {"activation": "gelu"}),
    "discrete": (Shifted, {"activation": "elu"}),
    "small image": (BrightSide, {"torso": "cnn", "layer_norm": True}),
    "large image": (partial(BrightSide, (2, 40, 38)), {"torso": "cnn", "activation": "relu"}),
    "stacked images": (BrightSide, {"torso": "cnn", "frame_stack": 3}),
    "nested": (Everything, {"torso": "cnn"}),
    "nested with memory": (Everything, {"recurrent": True, "frame_stack": 2}),
    "mask in info": (partial(Guarded, "info", [3, 3, 4]), {}),
    "mask in observation": (partial(Guarded, "observation"), {}),
    "nested mask": (partial(Guarded, "nested", [3, 4]), {}),
    "recurrent with mask": (Recall, {"recurrent": True}),
    "action values with masks": (partial(Guarded, "observation"), {"kind": "action-values"}),
    "action values of parts": (partial(Guarded, "nested", [3, 4]), {"kind": "action-values"}),
    "nested table": ("Blackjack-v1", {"kind": "table"}),
    "own network": ("CartPole-v1", {"network": Residual}),
    "own convolutions": (Everything, {"network": PictureOnly}),
}


@pytest.mark.parametrize("kind", POLICIES)
def test_onnx_runtime_acts_as_the_policy_does(kind, tmp_path):
    policy = some_policy(POLICIES[kind][0], **POLICIES[kind][1])
    spaces, random = policy.spaces, np.random.default_rng(0)
    anps.export(policy, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    ports, is_nested = session.get_inputs(), kind in ("nested mask", "action values of parts")
    for count in (1, 37):
        space, state = batch_space(spaces.observation, count), None
        space.seed(0)
        their_state = np.zeros((count, policy.state_size), np.float32)
        for _ in range(3):
            seen, mask = space.sample(), None
            if spaces.mask_source:
                groups = [random.random((count, n)).argsort(axis=1) < 2 for n in spaces.choices]
                mask = np.hstack(groups)
            if spaces.mask_source == "observation":
                seen["action_mask"], mask = tuple(groups) if is_nested else mask, None
            feed = {
                port.name: np.asarray(leaf.within(seen), "i8" if "int64" in port.type else "f4")
                for port, leaf in zip(ports, spaces.observed, strict=False)
            }
            feed |= {} if mask is None else {"action_mask": mask}
            feed |= {"state": their_state} if policy.state_size else {}
            *outputs, value = session.run(None, feed)
            assert_allclose(value, policy.value(seen, state), atol=1e-4, rtol=1e-4)
            actions, state = policy.step(seen, state, mask)
            if spaces.mask_source:
                picks = outputs[0].reshape(count, -1).T
                assert all(x[range(count), at].all() for x, at in zip(groups, picks, strict=True))
            their_state = outputs.pop() if policy.state_size else None
            for leaf, output in zip(spaces.acted, outputs, strict=True):
                assert_allclose(output, leaf.within(actions), atol=1e-5, rtol=0, strict=True)
                assert all(leaf.space.contains(output[row, ...]) for row in range(count))


def test_the_commands_file_runs_in_a_bare_process(tmp_path):
    run = anps.train("Pendulum-v1", steps=ROUND, out=tmp_path, **SMALL)
    result = json.loads(command("export", tmp_path, "--out", tmp_path / "a.onnx", "--json").stdout)
    assert result["inputs"] == {"observation": "float32 (batch, 3)"}
    code = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
print(session.run(None, {"observation": numpy.float32([[1, 0, 5]])})[0].item())
"""
    printed = subprocess.check_output([sys.executable, "-c", code, result["onnx"]])
    assert float(printed) == pytest.approx(run.policy.act([1, 0, 5])[0], abs=1e-5)


def test_an_operation_that_onnx_lacks_is_named_and_nothing_is_written(tmp_path):
    def sorting(shape, key):
        return eqx.nn.Sequential([eqx.nn.Linear(4, 4, key=key), eqx.nn.Lambda(jax.numpy.sort)])

    with pytest.raises(anps.UsageError, match="'sort'"):
        anps.export(some_policy("CartPole-v1", network=sorting), tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def test_a_video_with_no_display_shows_the_episode_that_eval_plays(tmp_path, monkeypatch):
    for name in ("DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    run = anps.train("CartPole-v1", steps=ROUND, out=tmp_path, **SMALL)
    result = json.loads(command("video", tmp_path, "--out", tmp_path / "a.mp4", "--json").stdout)
    assert result["returns"] == anps.evaluate(run.policy, "CartPole-v1", 1).returns
    with imageio.get_reader(result["video"]) as reader:
        frames, fps = [*map(np.asarray, reader)], reader.get_meta_data()["fps"]
    assert (len(frames), frames[0].shape) == (result["returns"][0], (400, 600, 3))
    assert fps == gymnasium.make("CartPole-v1").metadata["render_fps"]
    assert np.abs(frames[0].astype(int) - frames[-1]).max() > 100


def test_an_environment_that_cannot_draw_shows_its_images(tmp_path):
    policy = some_policy("anps/FourRooms")
    anps.video(policy, "anps/FourRooms", tmp_path / "a.gif", max_steps=20, deterministic=False)
    first, *later = (frame[::19, ::19, :3] for frame in imageio.mimread(tmp_path / "a.gif"))
    assert len({tuple(first[at]) for at in [(0, 0), (1, 1), (3, 1), (11, 11)]}) == 4
    assert later


@pytest.mark.parametrize(
    ("name", "message"), [("a.gif", "nothing to record"), ("a.avi", r"a\.gif or \.mp4")]
)
def test_video_mistakes(name, message, tmp_path):
    with pytest.raises(anps.UsageError, match=message):
        anps.video(some_policy(Doubles), Doubles, tmp_path / name)
    assert not list(tmp_path.iterdir())
