"""What makes training quick must leave its results alone. Timings are in benchmarks/."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SMALL
from toy_envs import Coins

import anps
from anps.maths import products
from anps.maths.products import with_quick_products
from anps.runs.checkpoint import load_tally
from anps.runs.store import Folder
from anps.training import driver
from anps.training.compiled import jit
from anps.training.packed import packed, unpacked


@pytest.fixture
def on_any_cpu(monkeypatch):
    """XLA multiplies rounded operands without the instruction too."""
    monkeypatch.setattr(products, "multiplies_bfloat16", lambda: True)


def matrices(*shapes):
    random = np.random.default_rng(0)
    return [random.normal(size=shape).astype(np.float32) for shape in shapes]


def every_form(left, right):
    """One product, with each operand and the result either way round."""
    turned_left, turned_right = left.T + 0, right.T + 0
    pairs = [("ij", left), ("ji", turned_left)], [("jk", right), ("kj", turned_right)]
    return [
        form
        for one, x in pairs[0]
        for other, y in pairs[1]
        for form in (jnp.einsum(f"{one},{other}", x, y), jnp.einsum(f"{other},{one}->ki", y, x).T)
    ]


@pytest.mark.parametrize("sides", [(3, 2, 4), (1, 50, 9), (300, 400, 5), (5, 400, 300)])
def test_products_in_every_form_are_numpys(sides):
    left, right = matrices(sides[:2], sides[1:])
    for result in jit(with_quick_products(every_form, "float32"))(left, right):
        np.testing.assert_allclose(result, left.astype(float) @ right, atol=2e-4)


@pytest.mark.usefixtures("on_any_cpu")
@pytest.mark.parametrize("sides", [(256, 256, 256), (1000, 40, 17), (16, 3000, 20)])
def test_bfloat16_rounds_only_the_operands(sides):
    left, right = matrices(sides[:2], sides[1:])
    # A hair away from zero, since ties round that way and not to even.
    rounded = [(x * np.float32(1 + 1e-7)).astype(jnp.bfloat16).astype(float) for x in (left, right)]
    for result in jit(with_quick_products(every_form, "bfloat16"))(left, right):
        assert np.median(np.abs(result - rounded[0] @ rounded[1])) < 1e-4
        assert np.median(np.abs(result - left @ right)) > 1e-3


def test_a_cpu_without_bfloat16_keeps_float32(monkeypatch):
    monkeypatch.setattr(products, "multiplies_bfloat16", lambda: False)
    left, right = matrices((128, 128), (128, 128))
    result = jit(with_quick_products(jnp.matmul, "bfloat16"))(left, right)
    np.testing.assert_allclose(result, left.astype(float) @ right, atol=1e-4)


@pytest.mark.usefixtures("on_any_cpu")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.02)])
def test_gradients_through_loops_and_branches_are_kept(precision, tolerance):
    def loss(weights, inputs):
        def step(state, row):
            state = jnp.tanh(row + state @ weights / 20)
            return state, jax.lax.cond(row[0, 0] > 0, lambda: state @ weights.T, lambda: state)

        return jnp.square(jax.lax.scan(step, inputs[0], inputs)[1]).mean()

    arguments = matrices((96, 96), (6, 200, 96))
    exact = jax.jit(jax.grad(loss))(*arguments)
    quick = jit(with_quick_products(jax.grad(loss), precision))(*arguments)
    assert np.linalg.norm(quick - exact) < tolerance * np.linalg.norm(exact)


def test_packing_keeps_every_leaf_inside_and_outside_compiled_code():
    small, large = matrices((2, 3), (50, 50))
    tree = {
        "floats": [small, large, np.float32(7), np.zeros((0, 3), np.float32)],
        "others": (np.int32(2**31 - 1), np.array([True, False]), None),
        "key": jax.random.key(3),
    }
    bundle = packed(tree)
    assert len(bundle.arrays) == 5 and packed(tree).layout is bundle.layout
    for again in (bundle, jit(lambda x: packed(unpacked(x)))(bundle)):
        same = jax.tree.map(
            lambda a, b: (a.shape, a.dtype) == (b.shape, b.dtype) and bool((a == b).all()),
            unpacked(again),
            tree,
        )
        assert jax.tree.all(same)


@pytest.mark.parametrize("algo", ["a2c", "dqn"])
def test_recording_rounds_together_changes_nothing(algo, monkeypatch):
    def train(seconds):
        monkeypatch.setattr(driver, "_CHUNK_SECONDS", seconds)
        reports = []
        settings = {"num_envs": 2, "rollout_steps": 4, "hidden": SMALL["hidden"], "eval_every": 160}
        run = anps.train(Coins, algo, steps=320, callback=reports.append, **settings)
        return len(reports), run.metrics

    (apart, expected), (together, metrics) = train(0), train(1000)
    assert (apart, together) == (40, 4)
    np.testing.assert_equal(metrics, expected)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_among_tiny_rounds_keeps_those_before_it_and_outranks_stop(
    error, monkeypatch, tmp_path
):
    class Failing(gymnasium.Wrapper):
        steps = 0

        def step(self, action):
            self.steps += 1
            if self.steps == 83:
                raise error
            return super().step(action)

    monkeypatch.setattr(driver, "_CHUNK_SECONDS", 1000)
    settings = {"num_envs": 1, "rollout_steps": 4, "hidden": [4], "callback": lambda _: anps.STOP}
    with pytest.raises(anps.RunError if error is ValueError else error):
        anps.train(lambda: Failing(Coins()), "a2c", out=tmp_path, **settings)
    assert load_tally(Folder(tmp_path)).steps == 80
    assert len((tmp_path / "metrics.csv").read_text().splitlines()) == 1 + 20
