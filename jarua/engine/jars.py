"""Resolve the jars that Spark does not include. They are downloaded on first use, and cached per user."""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path
from urllib.request import Request, urlopen
from xml.etree import ElementTree

from jarua.cache_directory import create_cache_directory, get_user_cache_directory
from jarua.errors import Refusal
from jarua.storage.location import get_s3_endpoint, get_s3_region

MAVEN_CENTRAL_URL = "https://repo.maven.apache.org/maven2"
GRAPHFRAMES_COORDINATES = (
    "io.graphframes:graphframes-spark4_2.13:0.12.3",
    "io.graphframes:graphframes-graphx-spark4_2.13:0.12.3",
)
S3A_COORDINATES = (
    "org.apache.hadoop:hadoop-aws:3.5.0",
    "software.amazon.awssdk:bundle:2.35.4",
    "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.3.1",
)
SHA256_DIGESTS = {
    "graphframes-spark4_2.13-0.12.3.jar": "a78958f7ea3ac89ed1ea9dbbd1546f403d94151e969bb0de96e33697a5f49f50",
    "graphframes-graphx-spark4_2.13-0.12.3.jar": "385ea9934bdeedff9cd4591df66ada45ce739148f15fe947a032886997626675",
    "hadoop-aws-3.5.0.jar": "66bd9eefb938b1a1657487324b63c13df2d8b17164a1dd24e0ef37b905bc5baa",
    "bundle-2.35.4.jar": "db4b55f24ad1b4e70f17eb1717a4de76a8dadc5a27d764be7c44ff67b2c1c677",
    "analyticsaccelerator-s3-1.3.1.jar": "4959a9747cbb479c73c3ffbcd479bee5b014f8b2880994585a8693fb9d24675e",
}
"""Pinned here, because a repository's own checksum file is optional and changes together with the jar."""


def find_java() -> str:
    """Return the `java` that Spark will run: in JAVA_HOME if set, else on PATH. Raise `Refusal` if it is absent."""
    java_directory = os.environ.get("JAVA_HOME")
    if java_path := shutil.which("java", path=f"{java_directory}/bin" if java_directory else None):
        return java_path
    raise Refusal(
        "Spark needs Java 25 or later, and there is no java "
        f"{f'in JAVA_HOME ({java_directory})' if java_directory else 'on PATH'}. "
        "Install one, for instance with `sudo apt-get install openjdk-25-jre-headless` or `brew install openjdk@25`. "
        "With `encoder: none`, the embedded engine needs no Java."
    )


def resolve_jars(s3: bool = False) -> list[Path]:
    """Return the jars in `JARUA_JARS` if it is set, or else those of GraphFrames and, if `s3`, the S3 connector."""
    if path_list := os.environ.get("JARUA_JARS"):
        return _parse_jar_paths(path_list)
    return [_fetch_cached_jar(coordinate) for coordinate in GRAPHFRAMES_COORDINATES + (S3A_COORDINATES if s3 else ())]


def build_s3_settings() -> dict[str, str]:
    """Return Spark settings that give the S3A connector the same endpoint, region and credentials as `Location`."""
    providers = [
        "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider",
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider",
    ]
    settings = {"aws.credentials.provider": ",".join(providers), "endpoint.region": get_s3_region()}
    if endpoint := get_s3_endpoint():
        settings |= {
            "endpoint": endpoint,
            "path.style.access": "true",
            "endpoint.region": get_s3_region() or "us-east-1",
        }
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items() if value}


def _parse_jar_paths(path_list: str) -> list[Path]:
    """Return the jars in `path_list`: jar files or directories of jars, separated by commas or `os.pathsep`."""
    jars = []
    for path in (Path(part).expanduser().absolute() for part in re.split(f"[,{os.pathsep}]", path_list) if part):
        files = sorted(path.glob("*.jar")) if path.is_dir() else [path]
        if not files or not files[0].is_file():
            raise Refusal(f"JARUA_JARS entry {path} contains no jar. Specify jar files, or directories of them.")
        jars += files
    return jars


def _fetch_cached_jar(coordinate: str) -> Path:
    """Return the cached jar for the Maven `coordinate`. On a cache miss, download it and verify its checksum."""
    group, name, version = coordinate.split(":")
    jar = get_user_cache_directory() / "jars" / f"{name}-{version}.jar"
    if os.access(jar, os.R_OK) or (jar := create_cache_directory("jars") / jar.name).exists():
        return jar
    with tempfile.TemporaryDirectory(dir=jar.parent) as scratch_directory:
        download_path = Path(scratch_directory, jar.name)
        try:
            if ivy_settings_path := _find_ivy_settings():
                _fetch_with_ivy(coordinate, ivy_settings_path, scratch_directory)
            else:
                request = _build_maven_request(f"{group.replace('.', '/')}/{name}/{version}/{jar.name}")
                with urlopen(request, timeout=60) as response, download_path.open("wb") as file:
                    shutil.copyfileobj(response, file)
            _verify_checksum(download_path)
        except (OSError, HTTPException) as error:
            raise Refusal(
                f"{coordinate} could not be fetched from Maven Central or its configured mirror ({error}). Configure a "
                "mirror in ~/.m2/settings.xml or ~/.ivy2/ivysettings.xml, or download the jars separately and set "
                "JARUA_JARS to their directory."
            ) from None
        download_path.replace(jar)
    return jar


def _verify_checksum(jar: Path) -> None:
    """Raise `OSError` unless `jar` has the SHA-256 digest that is pinned for its file name."""
    with jar.open("rb") as file:
        actual, expected = hashlib.file_digest(file, "sha256").hexdigest(), SHA256_DIGESTS[jar.name]
    if actual != expected:
        raise OSError(f"the download has SHA-256 {actual}, expected {expected}")


def _fetch_with_ivy(coordinate: str, settings_path: Path, output_directory: str) -> None:
    """Download `coordinate` to `output_directory` with Spark's bundled Ivy. Raise `OSError` on failure."""
    ivy_jar = next((find_spark_directory() / "jars").glob("ivy-*.jar"))
    dependency_arguments = ["-dependency", *coordinate.split(":"), "-notransitive", "-confs", "default"]
    path_arguments = [
        "-settings",
        str(settings_path),
        "-cache",
        output_directory,
        "-retrieve",
        f"{output_directory}/[artifact]-[revision].[ext]",
    ]
    if subprocess.run(
        [find_java(), "-jar", str(ivy_jar), *dependency_arguments, *path_arguments], capture_output=True
    ).returncode:
        raise OSError(f"Ivy could not resolve it with the settings in {settings_path}")


def find_spark_directory() -> Path:
    """Return SPARK_HOME if it is set, or else the directory of the pyspark package."""
    spec = find_spec("pyspark")
    assert spec and spec.origin
    return Path(os.environ.get("SPARK_HOME") or Path(spec.origin).parent)


def _find_ivy_settings() -> Path | None:
    """Return the `spark.jars.ivySettings` path in spark-defaults.conf, else ~/.ivy2/ivysettings.xml if it exists."""
    spark_defaults_path = (
        Path(os.environ.get("SPARK_CONF_DIR") or find_spark_directory() / "conf") / "spark-defaults.conf"
    )
    text = spark_defaults_path.read_text() if spark_defaults_path.exists() else ""
    if match := re.search(r"^\s*spark\.jars\.ivySettings[\s=]+(?:file:)?(.*\S)", text, re.MULTILINE):
        return Path(match[1])
    default_path = Path.home() / ".ivy2" / "ivysettings.xml"
    return default_path if default_path.exists() else None


def _build_maven_request(path: str) -> Request:
    """Build a request for `path` to the mirror in ~/.m2/settings.xml, with its credentials, or else to Central."""
    settings_path = Path.home() / ".m2" / "settings.xml"
    try:
        settings = (
            ElementTree.parse(settings_path).getroot() if settings_path.exists() else ElementTree.Element("settings")
        )
    except ElementTree.ParseError as error:
        raise Refusal(f"{settings_path} is not well-formed XML ({error}). Correct it, or set JARUA_JARS.") from None

    def get_child_text(parent: ElementTree.Element, name: str) -> str:
        """Return the text of the child element `name`, with ${env.NAME} references expanded."""
        return re.sub(
            r"\$\{env\.(\w+)}", lambda match: os.environ.get(match[1], ""), parent.findtext(f"{{*}}{name}", "").strip()
        )

    def is_central_mirror(mirror: ElementTree.Element) -> bool:
        repository_ids = {name.strip() for name in get_child_text(mirror, "mirrorOf").split(",")}
        return "!central" not in repository_ids and bool(repository_ids & {"central", "*", "external:*"})

    # As in Maven, a mirror whose `mirrorOf` is exactly "central" takes precedence over a wildcard.
    mirrors = filter(is_central_mirror, settings.iterfind("{*}mirrors/{*}mirror"))
    mirror = min(mirrors, key=lambda mirror: get_child_text(mirror, "mirrorOf") != "central", default=None)
    if mirror is None:
        return Request(f"{MAVEN_CENTRAL_URL}/{path}")
    request = Request(f"{get_child_text(mirror, 'url').rstrip('/')}/{path}")
    for server in settings.iterfind("{*}servers/{*}server"):
        if get_child_text(server, "id") == get_child_text(mirror, "id"):
            credentials = base64.b64encode(
                f"{get_child_text(server, 'username')}:{get_child_text(server, 'password')}".encode()
            )
            request.add_unredirected_header("Authorization", f"Basic {credentials.decode()}")
    return request
