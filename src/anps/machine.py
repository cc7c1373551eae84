"""What this process may use of the machine."""

import os

_limit: list[int] = []


def usable_cores() -> list[int]:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = sorted(os.sched_getaffinity(0) if has_affinity else range(os.cpu_count() or 1))
    return cores[: min(_limit, default=None)]


def keep_to_one_core() -> None:
    """For a process that has been granted one, and not told which."""
    _limit.append(1)


def has_accelerator() -> bool:
    import jax

    return jax.default_backend() != "cpu"


def multiplies_bfloat16() -> bool:
    """Whether the processor has the instruction. Without it, bfloat16 would only be slower."""
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    return bool(__cpu_features__.get("AVX512BF16"))
