"""A compiled kernel is reused until any of its source changes."""

import subprocess
import sys

KERNEL = """
from shoal.kernels.compiled import kernel
from shoal_trial import helper

@kernel
def run(x):
    return helper.scaled(x)

print(run(2), len(run.stats.cache_hits))
"""
HELPER = """
from shoal.kernels.compiled import part
from shoal_trial.constants import (
    FACTOR,
)

@part
def scaled(x):
    return FACTOR * x
"""


def test_a_change_to_a_constant_of_a_helper_compiles_the_kernel_again(tmp_path):
    def run(factor):
        (package / "constants.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "-c", "import shoal_trial.main"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (package := tmp_path / "shoal_trial").mkdir()
    for name, text in {"__init__": "", "main": KERNEL, "helper": HELPER}.items():
        (package / f"{name}.py").write_text(text)
    assert [run(3), run(3), run(5)] == [["6", "0"], ["6", "1"], ["10", "0"]]
    assert len(list(package.rglob("*.nbc"))) == 1
