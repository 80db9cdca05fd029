"""The thread count, and a process pool for work that holds the GIL, such as parsing."""

import multiprocessing
import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from itertools import chain, islice

_THREAD_VARIABLE = "OMP_NUM_THREADS"


def get_thread_count() -> int:
    """Return the first number in `OMP_NUM_THREADS`, which OpenMP defines as a list with one for each nesting level.

    If that is not a positive integer, return the CPU count within the affinity mask and the cgroup quota.
    """
    if match := re.match(r"\s*\+?0*([1-9][0-9]*)\s*(,|$)", os.environ.get(_THREAD_VARIABLE, "")):
        return int(match[1])
    from loky import cpu_count

    return int(cpu_count())


THREAD_COUNT = get_thread_count()
MAX_PROCESSES = 8


@contextmanager
def limit_native_threads() -> Iterator[None]:
    """Limit the thread pools of Arrow, BLAS, OpenMP (faiss, LightGBM) and torch to `THREAD_COUNT` until exit.

    Libraries that are loaded later, and child processes, read the limit from `OMP_NUM_THREADS`.
    """
    import pyarrow as pa
    from threadpoolctl import ThreadpoolController

    pools = [(pa.cpu_count, pa.set_cpu_count)]
    if torch := sys.modules.get("torch"):
        pools.append((torch.get_num_threads, torch.set_num_threads))
    pools += [(pool.get_num_threads, pool.set_num_threads) for pool in ThreadpoolController().lib_controllers]
    with ExitStack() as stack:
        for get_count, set_count in pools:
            if (count := get_count()) > THREAD_COUNT:
                stack.callback(set_count, count)
                set_count(THREAD_COUNT)
        if _THREAD_VARIABLE in os.environ:
            stack.callback(os.environ.update, {_THREAD_VARIABLE: os.environ[_THREAD_VARIABLE]})
        else:
            stack.callback(os.environ.pop, _THREAD_VARIABLE, None)
        os.environ[_THREAD_VARIABLE] = str(THREAD_COUNT)
        yield


def map_in_processes[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` in order, with one item per process in flight. The pool takes about a second to start."""
    count, item_iterator = min(THREAD_COUNT, MAX_PROCESSES), iter(items)
    items = chain(first_items := list(islice(item_iterator, 2)), item_iterator)
    if count == 1 or len(first_items) < 2 or multiprocessing.current_process().daemon:  # a daemon cannot fork
        yield from map(function, items)
        return
    # The standard library's pool would run the caller's script again in each worker.
    from loky import ProcessPoolExecutor

    pool, pending_futures = (
        ProcessPoolExecutor(count, initializer=_start_parent_watchdog, initargs=(os.getpid(),)),
        deque[Future[R]](),
    )
    try:
        for item in items:
            pending_futures.append(pool.submit(function, item))
            if len(pending_futures) > count:
                yield pending_futures.popleft().result()
        while pending_futures:
            yield pending_futures.popleft().result()
    finally:
        pool.shutdown(kill_workers=True)


def _start_parent_watchdog(parent_id: int) -> None:
    """Exit this worker, which has profile text in memory, when the process `parent_id` dies."""

    def poll_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()
