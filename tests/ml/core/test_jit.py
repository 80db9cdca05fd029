"""The numba kernel cache: invalidation, zip imports, and directory permissions."""

import re
import shutil
import sys
import zipfile

import pytest

from benchmarks.processes import build_environment
from jarua.storage.digests import iter_package_files
from tests.crawls import write_files
from tests.runs import run_command

HEADER = "from jarua.ml.core.jit import compile_kernel\n"
PACKAGE = {
    "app/__init__.py": "",
    "app/constants.py": "STEP = 1\n",
    "app/callee.py": f"{HEADER}from app.constants import STEP\n@compile_kernel()\ndef add(x): return x + STEP\n",
    "app/caller.py": f"{HEADER}from app import callee\n@compile_kernel()\ndef double(x): return 2 * callee.add(x)\n",
}
SCRIPT = "from app.caller import double; print(double(10), len(double.stats.cache_hits))"


@pytest.fixture
def call_kernel(tmp_path):
    """Return a function that calls the kernel in a new process, and returns its result and its cache hit count."""
    write_files(tmp_path / "source", PACKAGE)
    (tmp_path / "tmp").mkdir()

    def run_process(source="source", **variables):
        variables = {"XDG_CACHE_HOME": tmp_path / "cache", "TMPDIR": tmp_path / "tmp"} | variables
        script = f"import sys; sys.path.insert(0, {str(tmp_path / source)!r}); {SCRIPT}"
        return tuple(
            map(int, run_command(sys.executable, "-B", "-c", script, env=build_environment(**variables)).stdout.split())
        )

    return run_process


def test_a_change_to_a_callee_or_a_constant_invalidates_the_caller(tmp_path, call_kernel):
    assert [call_kernel(), call_kernel()] == [(22, 0), (22, 1)]

    write_files(tmp_path / "source", {"app/callee.py": PACKAGE["app/callee.py"].replace("x + STEP", "x - STEP")})
    assert call_kernel() == (18, 0)

    write_files(tmp_path / "source", {"app/constants.py": "STEP = 3\n"})
    assert call_kernel() == (14, 0)


def test_zips_of_the_same_source_use_the_same_cache(tmp_path, call_kernel):
    for name in "first", "second":
        shutil.make_archive(tmp_path / name, "zip", tmp_path / "source")

    assert [call_kernel("first.zip"), call_kernel("second.zip")] == [(22, 0), (22, 1)]


def test_a_world_writable_cache_is_not_loaded(tmp_path, call_kernel):
    call_kernel()
    (tmp_path / "cache").chmod(0o777)
    assert [call_kernel(), call_kernel()] == [(22, 0), (22, 1)]  # the second is from the temporary directory

    (tmp_path / "tmp").chmod(0o777)
    assert call_kernel() == (22, 0)


def test_kernels_run_from_a_zip_without_a_writable_cache_directory(tmp_path):
    with zipfile.ZipFile(tmp_path / "jarua.zip", "w") as archive:
        for name, content in iter_package_files():
            archive.writestr(name, content)
    (tmp_path / "file").touch()  # not even root can create a directory below a file
    variables = build_environment(
        HOME=tmp_path / "file", XDG_CACHE_HOME="", TMPDIR=tmp_path, PYTHONPATH=tmp_path / "jarua.zip"
    )
    script = (
        "import numpy as np; from jarua.ml.core import kernels; "
        "print(kernels.insert_top_k(np.array([3.0, 1.0]), np.zeros(2, int), 2.0, 7), 'jarua.zip' in kernels.__file__)"
    )

    assert run_command(sys.executable, "-c", script, env=variables, cwd=tmp_path).stdout == "2.0 True\n"


def test_every_kernel_uses_compile_kernel():
    pattern = re.compile(rb"numba\.(n?jit|(gu)?vectorize|cfunc)|from numba import .*jit")

    assert [name for name, content in iter_package_files() if pattern.search(content)] == ["jarua/ml/core/jit.py"]
