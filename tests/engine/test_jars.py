"""Tests of jar resolution, against a Maven mirror on loopback."""

import base64
import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from jarua.engine.jars import GRAPHFRAMES_COORDINATES, S3A_COORDINATES, SHA256_DIGESTS, find_java, resolve_jars
from jarua.errors import Refusal

JAR_NAMES = ["graphframes-spark4_2.13-0.12.3.jar", "graphframes-graphx-spark4_2.13-0.12.3.jar"]


@pytest.fixture(autouse=True)
def user_directory(tmp_path, monkeypatch):
    """Set HOME to an empty directory, and unset the variables that affect jar resolution."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in "JARUA_JARS", "XDG_CACHE_HOME", "SPARK_CONF_DIR":
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def build_jar(name, content=""):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as jar:
        jar.writestr(zipfile.ZipInfo(name), content)  # ZipInfo's fixed timestamp keeps the digest constant
    return buffer.getvalue()


class MirrorHandler(BaseHTTPRequestHandler):
    """Serves jars that contain their file name. /private requires basic authentication; /modified alters the jars."""

    def do_GET(self):
        authorization = f"Basic {base64.b64encode(b'me:hush').decode()}"
        jar = build_jar(self.path.rsplit("/", 1)[1], "other code" if self.path.startswith("/modified") else "")
        content = b"<p>Log in to the proxy" if self.path.startswith("/portal") else jar
        if self.path.startswith("/private") and self.headers["Authorization"] != authorization:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
        else:
            self.send_response(200 if self.path.endswith(".jar") and "/empty/" not in self.path else 404)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET


@pytest.fixture
def mirror_url(monkeypatch):
    """Serve `MirrorHandler` on loopback, pin its jars' digests, and yield its URL."""
    for name in JAR_NAMES:
        monkeypatch.setitem(SHA256_DIGESTS, name, hashlib.sha256(build_jar(name)).hexdigest())
    with HTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_text_file(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)


def write_maven_settings(user_directory, url, non_central_url):
    """Configure `url` as the mirror of Central, after a mirror `non_central_url` that excludes Central."""
    write_text_file(
        user_directory / ".m2/settings.xml",
        f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">
          <servers>
            <server><id>ours</id><username>me</username><password>${{env.MIRROR_PASSWORD}}</password></server>
          </servers>
          <mirrors>
            <mirror><id>other</id><mirrorOf>*,!central</mirrorOf><url>{non_central_url}</url></mirror>
            <mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror>
          </mirrors>
        </settings>""",
    )


def write_ivy_settings(file, url):
    resolvers = f'<resolvers><ibiblio name="m" m2compatible="true" root="{url}"/></resolvers>'
    write_text_file(file, f'<ivysettings><settings defaultResolver="m"/>{resolvers}</ivysettings>')


def test_jars_are_downloaded_once_from_the_maven_mirror_with_its_credentials(user_directory, mirror_url, monkeypatch):
    monkeypatch.setenv("MIRROR_PASSWORD", "hush")
    write_maven_settings(user_directory, f"{mirror_url}/private", f"{mirror_url}/empty")
    assert [zipfile.ZipFile(jar).namelist()[0] for jar in resolve_jars()] == JAR_NAMES

    write_maven_settings(user_directory, f"{mirror_url}/empty", f"{mirror_url}/empty")
    assert sorted(resolve_jars()) == sorted((user_directory / ".cache/jarua/jars").iterdir())


@pytest.mark.parametrize("file", [".ivy2/ivysettings.xml", "conf/named.xml"])
def test_ivy_settings_take_precedence_over_maven_settings(user_directory, mirror_url, monkeypatch, file):
    write_maven_settings(user_directory, f"{mirror_url}/empty", f"{mirror_url}/empty")
    write_ivy_settings(user_directory / file, mirror_url)
    if "named" in file:
        write_text_file(
            user_directory / "conf/spark-defaults.conf", f"spark.jars.ivySettings  {user_directory / file}\n"
        )
        monkeypatch.setenv("SPARK_CONF_DIR", str(user_directory / "conf"))

    assert [zipfile.ZipFile(jar).namelist()[0] for jar in resolve_jars()] == JAR_NAMES


@pytest.mark.parametrize("failure_mode", ["empty", "private", "portal"])
def test_failed_download_raises_with_the_fix_and_caches_nothing(user_directory, mirror_url, failure_mode):
    write_maven_settings(user_directory, f"{mirror_url}/{failure_mode}", f"{mirror_url}/empty")
    with pytest.raises(Refusal, match=r"graphframes-spark4.*JARUA_JARS"):
        resolve_jars()
    assert not any((user_directory / ".cache/jarua/jars").iterdir())


@pytest.mark.parametrize("client", ["maven", "ivy"])
def test_a_valid_jar_with_another_checksum_is_rejected_and_not_cached(user_directory, mirror_url, client):
    if client == "ivy":
        write_ivy_settings(user_directory / ".ivy2/ivysettings.xml", f"{mirror_url}/modified")
    else:
        write_maven_settings(user_directory, f"{mirror_url}/modified", f"{mirror_url}/empty")

    with pytest.raises(
        Refusal, match=rf"graphframes-spark4.*SHA-256 \w{{64}}, expected {SHA256_DIGESTS[JAR_NAMES[0]]}"
    ):
        resolve_jars()
    assert not any((user_directory / ".cache/jarua/jars").iterdir())


def test_every_coordinate_has_a_pinned_checksum():
    coordinates = (coordinate.split(":") for coordinate in GRAPHFRAMES_COORDINATES + S3A_COORDINATES)
    assert {f"{name}-{version}.jar" for _, name, version in coordinates} == SHA256_DIGESTS.keys()


def test_jarua_jars_accepts_files_and_directories(user_directory, monkeypatch):
    for name in "a.jar", "more/b.jar", "more/notes.txt":
        write_text_file(user_directory / name, "")
    monkeypatch.setenv("JARUA_JARS", f"{user_directory}/a.jar,{user_directory}/more")
    assert resolve_jars() == [user_directory / "a.jar", user_directory / "more/b.jar"]

    monkeypatch.setenv("JARUA_JARS", f"{user_directory}/absent.jar")
    with pytest.raises(Refusal, match=r"absent\.jar"):
        resolve_jars()


def test_missing_java_raises_with_the_install_command(user_directory, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(user_directory))
    with pytest.raises(Refusal, match="apt-get install"):
        find_java()


def test_jars_are_fetched_without_a_writable_user_cache_directory(user_directory, mirror_url, monkeypatch):
    (user_directory / ".cache").touch()  # not even root can create a directory below a file
    (user_directory / ".m2").mkdir()
    entry = f"<mirror><id>custom</id><mirrorOf>*</mirrorOf><url>{mirror_url}/public</url></mirror>"
    (user_directory / ".m2/settings.xml").write_text(f"<settings><mirrors>{entry}</mirrors></settings>")
    monkeypatch.setattr("tempfile.tempdir", str(user_directory))

    assert [jar.name for jar in resolve_jars() if jar.is_file()] == JAR_NAMES
