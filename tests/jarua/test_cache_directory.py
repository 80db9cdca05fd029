"""Tests of the cache directory's permissions and fallback."""

import os
import tempfile

import pytest

from jarua.cache_directory import create_cache_directory


@pytest.fixture(autouse=True)
def fallback_directory(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp").chmod(0o1777)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / f"tmp/jarua-cache-{os.geteuid()}"


def test_the_directory_is_private(tmp_path):
    directory = create_cache_directory("jars")

    assert (directory, directory.stat().st_mode & 0o777) == (tmp_path / "cache/jarua/jars", 0o700)


@pytest.mark.parametrize(("name", "mode"), [("cache", 0o777), ("cache/jarua", 0o770), ("cache/jarua/jars", 0o1777)])
def test_a_shared_directory_is_not_used(tmp_path, fallback_directory, name, mode):
    create_cache_directory("jars")
    (tmp_path / name).chmod(mode)

    assert create_cache_directory("jars") == fallback_directory / "jars"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a directory's owner")
def test_another_users_directory_is_not_used(tmp_path, fallback_directory):
    (tmp_path / "cache").touch()
    fallback_directory.mkdir(0o755)
    os.chown(fallback_directory, 65534, 65534)

    with pytest.raises(PermissionError, match="writable by other users"):
        create_cache_directory("jars")
