"""Returns and advantages over a trajectory.

Time is the first axis; any further axes are independent trajectories. Step t holds the reward for
its action, V of the observation acted on, and V of the *true* next observation. `terminated`
removes the bootstrap. `ended` (terminated or truncated) stops a sum from crossing into the next
episode.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, ScalarLike

Series = Float[Array, "time *batch"]
Flags = Bool[Array, "time *batch"]


def td_residuals(
    rewards: Series, values: Series, next_values: Series, terminated: Flags, gamma: ScalarLike
) -> Series:
    """δₜ = rₜ + γ·V(s′ₜ)·(1 − terminatedₜ) − V(sₜ)."""
    return rewards + gamma * jnp.where(terminated, 0.0, next_values) - values


def n_step_returns(
    rewards: Series, next_values: Series, terminated: Flags, ended: Flags, gamma: ScalarLike, n: int
) -> Series:
    """Gₜ = rₜ + … + γⁿ⁻¹·rₜ₊ₙ₋₁ + γⁿ·V(s′ₜ₊ₙ₋₁), cut short where the episode or the data ends."""
    one_step = _one_step_returns(rewards, next_values, terminated, gamma)
    stops = ended.at[-1].set(True)

    def lengthen(_: ScalarLike, returns: Array) -> Array:
        return jnp.where(stops, one_step, rewards + gamma * _next(returns))

    return jax.lax.fori_loop(1, n, lengthen, one_step)


def monte_carlo_returns(
    rewards: Series, next_values: Series, terminated: Flags, ended: Flags, gamma: ScalarLike
) -> Series:
    """Gₜ = rₜ + γ·Gₜ₊₁, which bootstraps only at a truncation and at the end of the data."""
    one_step = _one_step_returns(rewards, next_values, terminated, gamma)
    terms = jnp.where(ended.at[-1].set(True), one_step, rewards)
    return _sum_backwards(terms, gamma, ended)


def gae(residuals: Series, ended: Flags, gamma: ScalarLike, lam: ScalarLike) -> Series:
    """Generalised advantage estimates: Âₜ = δₜ + γ·λ·Âₜ₊₁."""
    return _sum_backwards(residuals, gamma * lam, ended)


def vtrace_targets(
    residuals: Series,
    values: Series,
    ratios: Series,
    ended: Flags,
    gamma: ScalarLike,
    lam: ScalarLike,
    rho_bar: ScalarLike = 1.0,
) -> Series:
    """Targets for π's value from β's data, given the ratios ρ = π / β.

    yₜ = V(sₜ) + uₜ, where uₜ = min(ρ̄, ρₜ)·δₜ + γ·cₜ·uₜ₊₁ and cₜ = λ·min(1, ρₜ).
    """
    weighted = jnp.minimum(rho_bar, ratios) * residuals
    return values + _sum_backwards(weighted, gamma * _traces(ratios, lam), ended)


def retrace_advantages(
    residuals: Series,
    ratios: Series,
    ended: Flags,
    gamma: ScalarLike,
    lam: ScalarLike,
    *,
    weigh_next: bool = True,
) -> Series:
    """π's advantages from β's data: Âₜ = δₜ + γ·cₜ₊₁·Âₜ₊₁, or with cₜ if not `weigh_next`."""
    traces = _traces(ratios, lam)
    return _sum_backwards(residuals, gamma * (_next(traces) if weigh_next else traces), ended)


def _one_step_returns(
    rewards: Series, next_values: Series, terminated: Flags, gamma: ScalarLike
) -> Series:
    return td_residuals(rewards, jnp.zeros_like(rewards), next_values, terminated, gamma)


def _traces(ratios: Series, lam: ScalarLike) -> Series:
    return jnp.minimum(1.0, ratios) * lam


def _next(series: Series) -> Series:
    return jnp.concatenate([series[1:], jnp.zeros_like(series[:1])])


def _sum_backwards(terms: Series, decay: Series | ScalarLike, ended: Flags) -> Series:
    """xₜ = termₜ + decayₜ·xₜ₊₁ within each episode."""

    def accumulate(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        term, factor = step
        total = term + factor * later
        return total, total

    factors = jnp.where(ended, 0.0, decay).astype(terms.dtype)
    return jax.lax.scan(accumulate, jnp.zeros_like(terms[0]), (terms, factors), reverse=True)[1]
