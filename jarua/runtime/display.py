"""A run's progress messages. They go to the logger `jarua` or, if that is not configured, to standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from jarua.runtime.plan import ROUND_STAGES, Step

LOG_INTERVAL_SECONDS = 10
logger = logging.getLogger("jarua")


class ProgressDisplay:
    """Logs one line for each step, and its progress every `LOG_INTERVAL_SECONDS`. A terminal gets a live line."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def log_message(self, text: str) -> None:
        """Log `text` at the level INFO, unless `quiet` is set."""
        if not _is_logging_configured():
            self.console.print(text)
        elif not self.quiet:
            logger.info("%s", text.strip("\n"))

    def report_reused_step(self, step: Step) -> None:
        self.log_message(f"{_format_step_label(step)} already done")

    @contextmanager
    def report_step(self, step: Step) -> Iterator[Callable[[str], None]]:
        """Yield a callback for the progress text of `step`, and log the step's duration on success."""
        label = _format_step_label(step)
        start_time = last_log_time = time.monotonic()
        is_live = self.console.is_interactive and not _is_logging_configured()
        columns = (
            TextColumn(label),
            SpinnerColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        live = Progress(*columns, console=self.console, transient=True, disable=not is_live, refresh_per_second=4)
        task_id, timer = live.add_task(""), Timer(0, print)

        def log_progress(text: str) -> None:
            nonlocal last_log_time
            last_log_time = time.monotonic()
            self.log_message(f"{label} {text}")

        def update_progress(text: str) -> None:
            """Show `text`. It is logged when the interval has elapsed, unless a later call replaces it first."""
            nonlocal timer
            live.update(task_id, description=text)
            timer.cancel()
            if not is_live and (delay := last_log_time + LOG_INTERVAL_SECONDS - time.monotonic()) > 0:
                (timer := Timer(delay, log_progress, [text])).start()
            elif not is_live:
                log_progress(text)

        live.start()
        try:
            yield update_progress
        finally:
            timer.cancel()
            live.live.stop()
        self.log_message(f"{label} done in {time.monotonic() - start_time:.1f} s")


def _is_logging_configured() -> bool:
    """Return whether the program has set a level for `logger`, or has a handler that receives its INFO records."""
    return logger.level != logging.NOTSET or (logger.hasHandlers() and logger.isEnabledFor(logging.INFO))


def _format_step_label(step: Step) -> str:
    return f"{f'round {step.round + 1} ' if step.stage in ROUND_STAGES else ''}{step.stage}".ljust(16)
