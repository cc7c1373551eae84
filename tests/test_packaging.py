import json
import os
import subprocess
import sys
from pathlib import Path

from support import ROUND, SMALL, command, flags

ROOT = Path(__file__).parent.parent


def test_the_wheel_trains_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, check=True, cwd=ROOT)
    # Python imports straight from a wheel, ahead of the editable install.
    (wheel,) = tmp_path.glob("*.whl")
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(wheel)}}
    where = subprocess.check_output([sys.executable, "-c", "import anps; print(anps)"], **outside)
    assert wheel.name in where.decode()

    trained = command("train", "CartPole-v1", *flags(steps=ROUND, **SMALL), "--json", **outside)
    assert json.loads(trained.stdout)["steps"] == ROUND
