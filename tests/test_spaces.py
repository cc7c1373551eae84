"""Every fixed-shape space, and action masks."""

from decimal import Decimal
from fractions import Fraction
from functools import partial

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnax.environments import spaces as device_spaces
from hypothesis import given
from hypothesis import strategies as st
from messy_envs import Everything, Guarded
from scipy import stats
from support import KEY, ROUND, SMALL, rollouts
from toy_device_envs import DeviceCounter
from toy_envs import Counter

import anps
from anps.envs.actions import one_of, random_actions
from anps.envs.masks import flat_mask
from anps.envs.spaces import Spaces
from anps.networks.heads import head_for
from anps.runs.space_format import describe_space, read_space

sizes = st.integers(1, 4)
shapes = st.sampled_from([(), (1,), (3,), (2, 3)])
simple = st.one_of(
    st.builds(spaces.Discrete, sizes, start=st.integers(-9, 9)),
    st.builds(spaces.MultiBinary, shapes.filter(len)),
    st.lists(sizes, min_size=1, max_size=3).map(lambda n: spaces.MultiDiscrete(n, start=n)),
    st.builds(spaces.Box, st.just(0), st.just(1), shapes, st.sampled_from(["f2", "f8", "u1", "?"])),
)
nested = st.recursive(
    simple,
    lambda part: (
        st.lists(part, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["b", "a", "x.y"]), part, min_size=1, max_size=3).map(
            lambda parts: spaces.Dict(list(parts.items()))
        )
    ),
)


@pytest.mark.filterwarnings("ignore:.*Casting input x")
@given(nested)
def test_actions_belong_to_any_space_and_the_space_survives_saving(space):
    actions = random_actions(Spaces(space, space), None, 3, np.random.default_rng(0))
    assert all(space.contains(one_of(actions, index)) for index in range(3))
    arrays = {}
    restored = read_space(describe_space(space, "it", arrays), "it", arrays)
    assert repr(restored) == repr(space)


def test_a_mixed_distribution_against_scipy():
    space = spaces.Tuple([spaces.MultiDiscrete([3, 3, 2]), spaces.Box(-1, 1, (2,))])
    head = head_for(Spaces(space, space), 4, 0.0, KEY)
    mask = np.array([[1, 1, 0, 1, 1, 1, 0, 1]] * 6000, bool)
    policy = head(jnp.zeros((6000, 4)), mask)
    actions = np.asarray(policy.sample(head.noise(KEY, (6000,))))
    expected = stats.norm.logpdf(actions[:, 3:]).sum(axis=1) - np.log(6)
    assert policy.log_prob(actions) == pytest.approx(expected, abs=1e-4)
    assert policy.entropy()[0] == pytest.approx(np.log(6) + 2 * stats.norm.entropy(), abs=1e-5)
    combinations, counts = np.unique(actions[:, :3], axis=0, return_counts=True)
    assert combinations.tolist() == [[a, b, 1] for a in range(2) for b in range(3)]
    assert stats.chisquare(counts).pvalue > 0.001


def test_nested_observations_and_mixed_actions_are_learned_and_saved(tmp_path):
    settings = {"hidden": [64], "learning_rate": 2e-3, "epochs": 8, "rollout_steps": 64}
    run = anps.train(Everything, steps=20_000, out=tmp_path, eval_every=10**6, **settings)
    assert run.eval_return == 1
    env, policy = Everything(), anps.load(tmp_path)
    for seed in range(8):
        assert env.step(policy.act(env.reset(seed=seed)[0]))[1] == 1


@pytest.mark.parametrize("mode", AutoresetMode)
def test_nested_spaces_in_vector_environments(mode):
    def copying():
        return gymnasium.wrappers.TransformObservation(Everything(), dict, None)

    ((rollout, _),) = rollouts(SyncVectorEnv([copying] * 2, autoreset_mode=mode), 1)
    pairs = zip(rollout.observation.arrays, rollout.next_observation.arrays, strict=True)
    assert all((seen == final).all() and len(np.unique(seen)) > 1 for seen, final in pairs)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Text(5),
        spaces.Sequence(spaces.Discrete(2)),
        spaces.Graph(spaces.Discrete(2), None),
        spaces.OneOf([spaces.Discrete(2)]),
    ],
)
@pytest.mark.parametrize("role", ["observation_space", "action_space"])
def test_other_spaces_are_refused_by_name_and_place(role, space):
    env = Counter()
    setattr(env, role, spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), space])))
    with pytest.raises(anps.UsageError, match=rf"{role}\['a'\]\[1\] is a {type(space).__name__}"):
        anps.train(env)


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
@pytest.mark.parametrize("parts", [None, [3, 4]])
@pytest.mark.parametrize("style", ["info", "observation", "nested", "method"])
def test_no_masked_action_is_collected(style, parts, mode):
    make = partial(Guarded, style, parts)
    for rollout, _ in rollouts(SyncVectorEnv([make] * 2, autoreset_mode=mode) if mode else make):
        assert rollout.log_prob == pytest.approx(-np.log(2) * len(parts or [4]), abs=0.05)


def test_masks_hold_in_training_evaluation_and_the_saved_policy(algo, tmp_path):
    settings = SMALL | {"learning_rate": 0.01, "env_kwargs": {"parts": [3, 4]}}
    assert anps.train(Guarded, algo, steps=4000, out=tmp_path, **settings).eval_return == 3
    policy = anps.load(tmp_path)
    anps.evaluate(policy, Guarded, deterministic=False, env_kwargs={"parts": [3, 4]})
    assert policy.act([0], mask=[1, 0, 0, 0, 1, 0, 0]).tolist() == [0, 1]
    assert policy.act([0], mask=([1, 1, 0], [1, 0, 1, 0])).tolist() == [1, 2]
    with pytest.raises(anps.UsageError, match=r'mask=info\["action_mask"\]'):
        policy.act([0])
    unmasked = partial(Guarded, "none", [3, 4])
    with pytest.raises(anps.UsageError, match="gives none"):
        anps.evaluate(policy, unmasked)


@pytest.mark.parametrize("reward", [Fraction(1, 2), Decimal("0.5"), np.float16(0.5), [0.5]])
def test_a_reward_may_be_anything_that_stands_for_a_number(reward):
    ((rollout, _),) = rollouts(partial(Counter, reward=reward), 1)
    assert (rollout.reward == 0.5).all()


def test_a_mask_in_the_observation_needs_no_argument():
    policy = anps.train(partial(Guarded, "observation"), steps=ROUND, **SMALL).policy
    batch = {"time": np.zeros((4, 1)), "action_mask": np.eye(4)}
    assert policy.act(batch, deterministic=False).tolist() == [0, 1, 2, 3]


def test_a_device_environment_with_a_dict_and_a_mask():
    class Gated(DeviceCounter):
        def observation_space(self, params):
            parts = {"time": super().observation_space(params)}
            return device_spaces.Dict(parts | {"action_mask": device_spaces.Box(0, 1, (2,))})

        def shown(self, time, *rest):
            return {"time": time, "action_mask": jnp.arange(2) == time % 2}, *rest

        def reset_env(self, *arguments):
            return self.shown(*super().reset_env(*arguments))

        def step_env(self, *arguments):
            return self.shown(*super().step_env(*arguments))

    for rollout, _ in rollouts(Gated(3, 1.0, False, False, -1)):
        assert (rollout.action == rollout.observation.arrays[1][..., 0] % 2).all()


def test_a_mask_nested_like_the_action():
    both = Spaces(Everything.action_space, Everything.action_space)
    mask = flat_mask((None, {"pick": np.array([0, 1, 1])}, ([1, 0, 0], [0, 1]), None), both)
    assert mask.tolist() == [0, 1, 1] + [1] * 4 + [1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([[1, 1], [0, 0]], "allows no action"),
        ([[1, 1], [1, 1, 1]], "3 entries, where 2"),
        ([[1, 1], [0, -np.inf]], "only 0 and 1"),
        ([None, None, [1, 0]], "from reset"),
    ],
)
def test_bad_masks_stop_the_run_and_say_why(masks, message):
    class Masked(Counter):
        def reset(self, **options):
            return super().reset(**options)[0], {"action_mask": masks[0]}

        def step(self, action):
            return *super().step(action)[:4], {"action_mask": masks[self.time]}

    with pytest.raises(anps.RunError, match=message):
        anps.train(Masked, steps=ROUND, **SMALL)
