"""Data-parallel training with one process per device. The caller is rank 0, and the workers run this module.

Workers are started with `subprocess`: `multiprocessing` would re-run the caller's script, and is not allowed in daemon
processes. torch's `elastic_launch` binds the wildcard address, and its subprocesses keep running if the parent is
killed.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch
import torch.distributed as dist

from jarua.errors import Refusal
from jarua.ml.encoders.replica import Replica, join_process_group


@contextmanager
def launch_workers(devices: list[torch.device], worker_function: Callable[[Replica], object]) -> Iterator[Replica]:
    """Yield the rank 0 replica, and start a worker per additional device that calls the picklable `worker_function`."""
    if len(devices) == 1:
        yield Replica()
        return
    if dist.is_initialized():
        raise Refusal("This process is in a torch.distributed group already. Set training.device to one device.")
    thread_count = torch.get_num_threads()
    threads_per_process = max(1, thread_count // len(devices))
    with tempfile.TemporaryDirectory(prefix="jarua-") as directory_name, ExitStack() as stack:
        directory, ranks = Path(directory_name), range(1, len(devices))
        store = dist.FileStore(str(directory / "store"), len(devices))
        (directory / "work").write_bytes(pickle.dumps((devices, threads_per_process, worker_function)))
        workers = {rank: stack.enter_context(_start_worker(directory, rank)) for rank in ranks}
        stack.callback(torch.set_num_threads, thread_count)
        torch.set_num_threads(threads_per_process)
        # Poll first: the rendezvous has a 30-minute timeout, even if a worker failed to start.
        while not store.check([f"started-{rank}" for rank in ranks]):
            _raise_if_worker_exited(workers, directory, timeout=0)
            time.sleep(0.05)
        with join_process_group(store, 0, devices) as replica:
            try:
                yield replica
            except RuntimeError:  # torch reports only a closed connection
                _raise_if_worker_exited(workers, directory, timeout=2)
                raise


@contextmanager
def _start_worker(directory: Path, rank: int) -> Iterator[subprocess.Popen[bytes]]:
    """Run worker `rank` for the duration of the context, logging to `<rank>.log` in `directory`."""
    command = [sys.executable, "-P", "-m", "jarua.ml.encoders.launcher", str(directory), str(rank)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        (directory / f"{rank}.log").open("wb") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _raise_if_worker_exited(workers: dict[int, subprocess.Popen[bytes]], directory: Path, timeout: float) -> None:
    """Wait `timeout` seconds per worker, and raise `ChildProcessError` with the log tail of one that has exited."""
    for rank, process in workers.items():
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(timeout)
            log_tail = (directory / f"{rank}.log").read_text(errors="replace")[-2000:]
            raise ChildProcessError(f"Training process {rank} exited with status {status}.\n{log_tail}")


def _wait_for_parent_exit() -> None:
    """Exit this process when standard input closes, which happens however the parent terminates."""
    os.read(0, 1)
    os._exit(1)


def _run_worker(directory: Path, rank: int) -> None:
    """Join the process group as `rank`, and call the function that `launch_workers` pickled in `directory`."""
    threading.Thread(target=_wait_for_parent_exit, daemon=True).start()
    devices, thread_count, worker_function = pickle.loads((directory / "work").read_bytes())
    torch.set_num_threads(thread_count)
    store = dist.FileStore(str(directory / "store"), len(devices))
    store.set(f"started-{rank}", "")
    with join_process_group(store, rank, devices) as replica:
        worker_function(replica)


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]), int(sys.argv[2]))
