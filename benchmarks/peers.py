"""Each peer's own virtual environment, since their requirements conflict with ours."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

_HOME = Path(__file__).parent / ".peers"
_REJAX = "rejax==0.1.3 gymnax==0.0.9"
_REQUIREMENTS = {
    "baselines": "torch==2.13.0 stable-baselines3==2.9.2 sb3-contrib==2.9.0 sbx-rl==0.28.0 "
    "gymnasium[mujoco] mujoco==3.17.0 ale-py==0.12.1 opencv-python-headless minatar==1.0.15 jax",
    "rejax": f"{_REJAX} jax",
    # Its trainer calls a function that JAX 0.10 removed.
    "brax": f"{_REJAX} brax==0.14.2 mujoco==3.17.0 mujoco-mjx==3.17.0 jax==0.9.2",
}


class Library(NamedTuple):
    title: str
    runner: str
    environment: str | None


LIBRARIES = {
    "anps": Library("anps", "run_anps.py", None),
    "sb3": Library("SB3", "run_baselines.py", "baselines"),
    "sbx": Library("SBX", "run_baselines.py", "baselines"),
    "rejax": Library("rejax", "run_rejax.py", "rejax"),
    "rejax-brax": Library("rejax", "run_rejax.py", "brax"),
    "brax": Library("brax.training", "run_brax.py", "brax"),
}


def requirements_of(environment: str) -> str:
    wanted = _REQUIREMENTS[environment]
    return wanted.replace(" jax", " jax[cuda12]") if shutil.which("nvidia-smi") else wanted


def python_for(library: str) -> Path:
    name = LIBRARIES[library].environment
    if name is None:
        return Path(sys.executable)
    python, installed = _HOME / name / "bin" / "python", _HOME / name / "installed"
    wanted = requirements_of(name)
    if not installed.exists() or installed.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", _HOME / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted.split()], check=True)
        installed.write_text(wanted)
    return python
