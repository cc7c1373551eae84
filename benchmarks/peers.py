"""Each peer's own virtual environment, since their requirements conflict with ours."""

import subprocess
import sys
from pathlib import Path

_HOME = Path(__file__).parent / ".peers"
_BASELINES = [
    "torch==2.13.0",
    "stable-baselines3==2.9.2",
    "sbx-rl==0.28.0",
    "gymnasium[mujoco]",
    "mujoco==3.17.0",
    "ale-py==0.12.1",
    "opencv-python-headless",
]
_ENVIRONMENTS = {
    "sb3": ("baselines", _BASELINES),
    "sbx": ("baselines", _BASELINES),
    "rejax": ("rejax", ["rejax==0.1.3", "gymnax==0.0.9"]),
    # Its trainer calls a function that JAX 0.10 removed.
    "brax": ("brax", ["brax==0.14.2", "jax==0.9.2", "mujoco==3.17.0", "mujoco-mjx==3.17.0"]),
}


def python_for(library: str) -> Path:
    if library not in _ENVIRONMENTS:
        return Path(sys.executable)
    name, requirements = _ENVIRONMENTS[library]
    python, installed = _HOME / name / "bin" / "python", _HOME / name / "installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", _HOME / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        installed.touch()
    return python
