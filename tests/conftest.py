import gc
import os

import pytest
from hypothesis import settings

# So that they test the same code on a machine with a GPU, and side by side.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
# Most of these tests' time goes on compiling, starting Python and tracing, so each is made cheaper.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true",
)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
gc.set_threshold(100_000, 20, 100)

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_compilation_cache(tmp_path_factory):
    """One cache for this run of the tests and the commands that it starts, and not the user's."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(shared / "compiled")

    import jax

    import anps

    jax.config.update("jax_compilation_cache_dir", str(shared / "compiled"))
    anps.configure()


@pytest.fixture(params=["ppo", "sv-ppo"])
def algo(request):
    return request.param
