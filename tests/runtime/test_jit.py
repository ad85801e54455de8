import os
import subprocess
import sys

import numpy as np
import pytest

from flockcast.runtime.jit import REORDER, kernel

SCRIPT = """
from flockcast.runtime.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()), double.stats.cache_path is not None)
"""


def run(folder, **options):
    """Run SCRIPT with every place that numba may cache in under `folder`."""
    if not (folder / "script.py").exists():  # a newer file would void the cache
        (folder / "script.py").write_text(SCRIPT)
    home = str(folder / "home")
    env = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    return subprocess.check_output(
        [sys.executable, "script.py"], cwd=folder, env=env, **options
    ).split()


def test_the_second_run_uses_the_cache(tmp_path):
    assert run(tmp_path) == [b"42", b"0", b"True"]
    assert run(tmp_path) == [b"42", b"1", b"True"]


NESTED_SUMS = """
import numpy as np
from flockcast.runtime.jit import REORDER, kernel

@kernel(fastmath=REORDER | {"nnan"})
def capped_mean(values):
    cap = np.float32(1e30)
    for _ in range(5):
        total = np.float32(0)
        for t in range(len(values)):
            total += min(values[t], cap)
        cap = np.float32(9 * total / len(values))
    return cap

@kernel
def both_ends(values, n):
    return capped_mean(values[:n]), capped_mean(values[n:])

squares = np.random.default_rng(0).normal(size=300).astype(np.float32) ** 2
print([both_ends(squares, n) for n in range(1, 300)])
"""


def test_a_run_that_compiles_gives_the_same_bits_as_one_from_the_cache(tmp_path):
    (tmp_path / "script.py").write_text(NESTED_SUMS)
    assert run(tmp_path) == run(tmp_path)


def test_an_edit_to_a_callee_in_another_file_is_seen(tmp_path):
    caller = SCRIPT.replace("@kernel", "from callee import factor\n@kernel")
    (tmp_path / "script.py").write_text(caller.replace("2 * x", "factor() * x"))
    for factor in (2, 30):
        callee = f"from flockcast.runtime.jit import kernel\n@kernel\ndef factor(): return {factor}"
        (tmp_path / "callee.py").write_text(callee)
        assert int(run(tmp_path)[0]) == 21 * factor


CALLEES = {
    "FACTOR": "FACTOR = {}",
    "factor()": (
        "from numba import extending, int64\n"
        "@extending.intrinsic\n"
        "def factor(_): return int64(), lambda context, *_: context.get_constant(int64, {})"
    ),
}


@pytest.mark.parametrize("use", CALLEES, ids=["constant", "intrinsic"])
def test_an_edit_to_anything_else_that_is_compiled_in_is_seen(tmp_path, use):
    caller = SCRIPT.replace("@kernel", "from callee import *\n@kernel")
    (tmp_path / "script.py").write_text(caller.replace("2 * x", f"{use} * x"))
    for factor in (2, 30):
        (tmp_path / "callee.py").write_text(CALLEES[use].format(factor))
        assert int(run(tmp_path)[0]) == 21 * factor


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Files where the folders would go stop even a user whom permissions do not bind.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert run(tmp_path) == [b"42", b"0", b"False"]


@pytest.mark.parametrize(("writable", "advice"), [(True, b"reuse"), (False, b"NUMBA_CACHE_DIR")])
def test_compiling_is_announced_once_and_truly(tmp_path, writable, advice):
    ours = SCRIPT.replace("@kernel", "__name__ = 'flockcast.errors'\n@kernel") + "double(0.5)"
    (tmp_path / "script.py").write_text(ours)
    if not writable:
        (tmp_path / "__pycache__").touch()
        (tmp_path / "home").touch()
    first, second = (run(tmp_path, stderr=subprocess.STDOUT) for _ in range(2))
    assert first.count(b"Compiling") == 1
    assert advice in first
    assert (b"Compiling" not in second) == writable


def test_reordered_kernels_still_see_nan_and_divide_as_numpy_does():
    @kernel(fastmath=REORDER)
    def undefined(a, b):
        return np.isnan(a / b)

    assert undefined(0.0, 0.0)
    assert not undefined(1.0, 0.0)
