"""Tests of each installation method, and of coexistence with the user's modules."""

import os
import shutil
import sys
import sysconfig
import venv

import pytest

from jarua.storage.digests import compute_code_version
from tests.runs import REPOSITORY_ROOT, run_command

USER_PACKAGES = ("conf", "contracts", "dags", "jobs", "ml", "pipelines", "reports")
LIST_INSTALLED_SCRIPT = f"""
import importlib.util, jarua.storage.digests as digests
print(digests.compute_code_version(), *filter(importlib.util.find_spec, {USER_PACKAGES}))
"""
COEXISTENCE_SCRIPT = f"""
import importlib, jarua, pandas as pd
result = jarua.Result("runs/demo")
print(result.explain(result.matches.query("origin == 'found'").source_id.iloc[0])["status"])
users = pd.DataFrame({{"id": ["a", "b"], "name": ["Ilva", "Torvin"]}})
print(len(jarua.align({{"source": users, "target": users}}, "own", settings={{"encoder": "none"}}).candidates))
print(*{{importlib.import_module(name + ".features").OWNER for name in {USER_PACKAGES}}})
"""


def run_uv(*arguments):
    run_command(sys.executable, "-m", "uv", *arguments, env=build_isolated_environment())


def build_isolated_environment():
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "SPARK_HOME")}


def install_package(method, directory):
    """Install jarua by `method` into a new environment that has the dependencies but not the checkout.

    Only a site directory's .pth files are processed. Return the path of the environment's interpreter.
    """
    ignored = shutil.ignore_patterns(".git", ".venv", ".uv", ".airflow", "runs", ".*cache", "__pycache__")
    copy, python = (
        shutil.copytree(REPOSITORY_ROOT, directory / "copy", symlinks=True, ignore=ignored),
        directory / "env/bin/python",
    )
    if method == "wheel":
        run_uv("build", "--out-dir", directory, copy)  # built from the sdist
        source = [next(directory.glob("*.whl"))]
    elif method == "git":
        for command in ["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@test", "commit", "-m."]:
            run_command("git", *command, cwd=copy)
        source = [f"jarua @ git+{copy.as_uri()}"]
    else:
        source = ["--editable", copy]
    venv.create(directory / "env")
    run_uv("pip", "install", "--python", python, "--no-deps", *source)
    (next(directory.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    if method != "editable":
        shutil.rmtree(copy)
    return python


@pytest.mark.parametrize("method", ["wheel", "git", "editable"])
def test_all_of_jarua_is_installed_and_nothing_else(method, tmp_path):
    assert run_command(
        install_package(method, tmp_path), "-c", LIST_INSTALLED_SCRIPT, env=build_isolated_environment(), cwd=tmp_path
    ).stdout.split() == [compute_code_version()]


@pytest.mark.parametrize(
    "method", ["wheel", *(pytest.param(method, marks=pytest.mark.slow) for method in ("git", "editable"))]
)
def test_jarua_coexists_with_user_packages_of_common_names(method, tmp_path):
    python = install_package(method, tmp_path)
    for name in USER_PACKAGES:
        (tmp_path / name).mkdir()
        (tmp_path / name / "features.py").write_text("OWNER = 'user'")
    (tmp_path / "jobs/__init__.py").touch()  # a regular package, where the others are namespace packages

    assert (
        "precision"
        in run_command(python.with_name("jarua"), "demo", env=build_isolated_environment(), cwd=tmp_path).stdout
    )
    assert run_command(
        python, "-c", COEXISTENCE_SCRIPT, env=build_isolated_environment(), cwd=tmp_path
    ).stdout.split() == [
        "found",
        "2",
        "user",
    ]
