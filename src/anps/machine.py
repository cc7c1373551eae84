"""What this process may use of the machine."""

import os


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def has_accelerator() -> bool:
    import jax

    return jax.default_backend() != "cpu"


def multiplies_bfloat16() -> bool:
    """Whether the processor has the instruction. Without it, bfloat16 would only be slower."""
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    return bool(__cpu_features__.get("AVX512BF16"))
