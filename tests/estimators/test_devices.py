import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.estimators.every_estimator import RUNS

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def on_the_pretend_device():
    command = [sys.executable, "-m", "tests.estimators.pretend_device"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


@pytest.mark.parametrize("name", RUNS)
def test_a_device_as_strict_as_a_gpu_gives_the_cpus_result(name, on_the_pretend_device):
    gap = on_the_pretend_device[name]
    assert isinstance(gap, float), gap
    assert gap < 1e-4


def test_the_script_for_a_gpu_runs_on_the_cpu():
    parts = ["scores", "small", "large", "--device", "cpu", "--scale", "0.02"]
    printed = subprocess.check_output(
        [sys.executable, ROOT / "experiments/gpu.py", *parts], text=True
    )
    rows = [line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("|")]
    scores = {name: cells for name, *cells in rows[2:8]}
    assert [*scores][::5] == ["auto", "DeepWalk"]
    assert all(on_one == on_other for on_one, on_other in scores.values())
    assert rows[-1][0].startswith("DGI('sampled'")
