from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from anps.envs.actions import action_decoder
from anps.envs.spaces import Spaces, is_image
from anps.networks.convolution import by_windows, by_xla
from anps.networks.distributions import Categorical, Gaussian
from anps.networks.encoders import encoders_for
from anps.networks.kinds import build_agent
from anps.networks.layers import Dense
from anps.networks.torsos import Torso
from anps.settings.algorithms import NetworkSettings

KEY = jax.random.key(0)


def test_gaussian_against_scipy():
    ours = Gaussian(jnp.array([[1.0]]), jnp.log(jnp.array([2.0])))
    other = Gaussian(jnp.array([[-0.5]]), jnp.log(jnp.array([0.7])))
    p, q = stats.norm(1, 2), stats.norm(-0.5, 0.7)
    kl = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -30, 30)[0]
    assert_allclose(ours.log_prob(jnp.array([[0.3]])), p.logpdf(0.3), rtol=1e-6)
    assert_allclose(ours.entropy(), p.entropy(), rtol=1e-6)
    assert_allclose(ours.distances(other)["kl"], kl, rtol=1e-5)


def test_categorical_against_scipy():
    p, q = np.array([0.7, 0.2, 0.1]), np.array([0.2, 0.3, 0.5])
    ours, other = Categorical(jnp.log(p)[None] + 3), Categorical(jnp.log(q)[None])
    assert_allclose(ours.log_prob(jnp.array([1])), np.log(0.2), rtol=1e-6)
    assert_allclose(ours.entropy(), stats.entropy(p), rtol=1e-6)
    assert_allclose(ours.distances(other)["kl"], special.rel_entr(p, q).sum(), rtol=1e-5)
    assert_allclose(ours.distances(other)["tv"], 0.5, rtol=1e-6)
    samples = ours.sample(jax.random.gumbel(KEY, (20_000, 3)))
    assert stats.chisquare(np.bincount(samples), 20_000 * p).pvalue > 0.001


@pytest.mark.parametrize(("kernel", "stride"), [(8, 4), (4, 2), (3, 1)])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.uint8])
def test_convolution_and_its_gradients_equal_xlas(kernel, stride, dtype):
    images = jax.random.randint(KEY, (21, 18, 3, 2), 0, 4).astype(dtype)
    filters = jax.random.normal(KEY, (5, kernel, kernel, 3))

    def outcome(convolve):
        def loss(images, filters):
            return jnp.sin(convolve(images, filters, stride) / 9).sum()

        slopes = jax.grad(loss, 1 if dtype == jnp.uint8 else (0, 1))(images, filters)
        return convolve(images, filters, stride), slopes

    jax.tree.map(partial(assert_allclose, atol=1e-3), outcome(by_windows), outcome(by_xla))


def test_layer_norm_forgets_an_images_brightness_but_not_its_contrast():
    settings = NetworkSettings(torso="cnn", activation="relu", layer_norm=True)
    torso = Torso([(10, 10, 1)], settings, KEY)

    def features(one, other):
        return torso(
            [jnp.zeros((1, 10, 10, 1)).at[0, [2, 7], [2, 7], 0].set(jnp.array([one, other]))]
        )

    assert_allclose(features(9.0, 9.0), features(3.0, 3.0), atol=1e-2)
    assert jnp.abs(features(9.0, 3.0) - features(3.0, 3.0)).max() > 0.1


def test_changing_the_critics_unit_changes_no_value():
    agent = build_agent(Spaces(Box(-1, 1, (3,)), Discrete(2)), NetworkSettings(), KEY)
    agent = eqx.tree_at(lambda it: it.network.value_head.weight, agent, Dense(64, 1, KEY).weight)
    observations = jax.random.normal(KEY, (5, 3))
    rescaled = agent.adapted_to_targets(jnp.array([300.0, -300.0]))
    assert rescaled.value_unit == 300
    assert_allclose(rescaled.value(observations), agent.value(observations), rtol=1e-4)


@pytest.mark.parametrize(
    ("shape", "encoded"),
    [
        ((4, 84, 84), (84, 84, 4)),
        ((210, 160, 3), (210, 160, 3)),
        ((3, 60, 80), (60, 80, 3)),
        ((5, 5, 12), (5, 5, 12)),
        ((12, 5, 5), (5, 5, 12)),
        ((20, 30), (20, 30, 1)),
    ],
)
def test_image_layouts(shape, encoded):
    (encoder,) = encoders_for(Spaces(Box(0, 255, shape, np.uint8), Discrete(2)), normalize=True)
    output = encoder(jnp.full((1, *shape), 255, jnp.uint8))
    assert output.shape == (1, *encoded)
    layer = Dense(output.size, 1, KEY)
    assert_allclose(layer(output), layer(jnp.ones(output.shape)), atol=1e-4)


def test_an_image_of_small_codes_is_brightened():
    (encoder,) = encoders_for(Spaces(Box(0, 255, (3, 3), np.uint8), Discrete(2)), normalize=True)
    codes = jnp.arange(9, dtype=jnp.uint8).reshape(1, 3, 3)
    encoder = encoder.adapted_to(codes)
    assert encoder(codes).ravel().tolist() == [31 * code for code in range(9)]
    assert_allclose(encoder(codes.astype(float)), encoder(codes) / 255, rtol=1e-6)
    assert encoder(codes + 100).min() == 248  # Limited, not wrapped round.


def test_what_is_not_an_image():
    assert not is_image(Box(0, 255, (128,), np.uint8))
    assert not is_image(Box(-np.inf, np.inf, (4, 8, 8)))
    assert not is_image(Box(0, 1, (4, 6)))


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (Box(10, 30, (3,)), [10, 20, 25]),
        (Box(-np.inf, np.inf, (3,)), [-5, 0, 0.5]),
        (Box(-3e38, 3e38, (3,)), [-5, 0, 0.5]),
        (Box(100, np.inf, (3,)), [100, 100, 100.5]),
        (Box(0, 9, (3, 1), np.int64), [[0], [4], [7]]),
    ],
)
def test_box_actions_are_scaled_into_the_space(space, expected):
    action = action_decoder(Spaces(space, space))(np.array([[-5, 0, 0.5]], np.float32))[0]
    assert space.contains(action)
    assert action.tolist() == expected
