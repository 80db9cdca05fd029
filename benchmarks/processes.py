"""Start, wait for, kill and monitor subprocesses."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

SAMPLE_INTERVAL_SECONDS = 0.25


def build_environment(**variables: object) -> dict[str, str]:
    """Return `os.environ` with the virtual environment on PATH, Spark on loopback, and `variables`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1"} | {k: str(v) for k, v in variables.items()}


def create_process_directories(directory: Path) -> dict[str, str]:
    """Create `home` and `tmp` in `directory`, and return the variables that point Python and Java at them."""
    home_directory, temporary_directory = directory / "home", directory / "tmp"
    home_directory.mkdir(parents=True)
    temporary_directory.mkdir()
    return {
        "HOME": str(home_directory),
        "XDG_CACHE_HOME": str(home_directory / ".cache"),
        "TMPDIR": str(temporary_directory),
        "JAVA_TOOL_OPTIONS": f'"-Djava.io.tmpdir={temporary_directory}"',
    }


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until[T](condition: Callable[[], T], timeout: float = 300, interval: float = 0.5) -> T:
    """Poll `condition` and return its first truthy value, ignoring `OSError`. Raise after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(OSError):
            if value := condition():
                return value
        time.sleep(interval)
    raise TimeoutError(f"Still waiting after {timeout} s.")


@contextmanager
def start_process(*command: object, log: Path, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    """Start `command` in a new process group, and kill the group on exit."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            env=env or build_environment(),
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class ResourceMonitor:
    """Samples the CPU time and peak resident memory of a process tree."""

    def __init__(self, process_id: int) -> None:
        self.root_process, self.peak_rss_bytes, self.cpu_seconds_by_process = psutil.Process(process_id), 0, {}
        self.record_sample()
        self.initial_cpu_seconds = sum(self.cpu_seconds_by_process.values())

    def record_sample(self) -> None:
        resident = 0
        for member in [self.root_process, *self.root_process.children(recursive=True)]:
            with suppress(psutil.Error):
                resident += member.memory_info().rss
                self.cpu_seconds_by_process[member] = sum(member.cpu_times()[:2])
        self.peak_rss_bytes = max(self.peak_rss_bytes, resident)

    @property
    def cpu_seconds(self) -> float:
        return sum(self.cpu_seconds_by_process.values()) - self.initial_cpu_seconds

    @property
    def peak_gb(self) -> float:
        return round(self.peak_rss_bytes / 2**30, 2)


def run_monitored_command(
    *command: object, log: Path, env: dict[str, str] | None = None, other_monitors: Sequence[ResourceMonitor] = ()
) -> dict[str, float]:
    """Run a command: its wall time, and the CPU time and peak resident memory of its whole process tree."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    with start_process(*command, log=log, env=env) as process:
        monitor = ResourceMonitor(process.pid)
        while process.poll() is None:
            for usage in (monitor, *other_monitors):
                usage.record_sample()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_INTERVAL_SECONDS)
        wall = time.monotonic() - started
    if process.returncode:
        raise SystemExit(f"{log.read_text(errors='replace')[-3000:]}\nStatus {process.returncode}; see {log}.")
    # The kernel's count is exact, but misses a process that its parent did not wait for.
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = max(sum(after[:2]) - sum(before[:2]), monitor.cpu_seconds)
    return {"wall_s": round(wall, 1), "cpu_s": round(cpu, 1), "peak_gb": monitor.peak_gb}
