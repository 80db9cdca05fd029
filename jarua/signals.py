"""Graceful shutdown on SIGINT, SIGTERM and SIGHUP, so that temporary files are deleted."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
RESEND_DELAY_SECONDS = 0.05


@contextmanager
def handle_termination_signals() -> Iterator[None]:
    """On one of `TERMINATION_SIGNALS`, unwind the enclosed `with` blocks, then re-raise it with its default action.

    A signal that the program ignores, or handles itself, is not affected.
    """
    received_signals: list[int] = []
    resend_timers: list[threading.Timer] = []
    disabled_log_level, previous_hook = logging.root.manager.disable, sys.unraisablehook

    def raise_interrupt(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        logging.disable()  # py4j would log a traceback of the call that is interrupted
        if not isinstance(sys.exception(), KeyboardInterrupt):  # a second signal must not interrupt the clean-up
            raise KeyboardInterrupt  # the one exception after which py4j can still talk to the JVM

    def handle_unraisable(error: sys.UnraisableHookArgs) -> None:
        """Resend the signal if a finalizer swallowed its KeyboardInterrupt. py4j has one for each Java object."""
        if received_signals and error.exc_type is KeyboardInterrupt:
            resend_timers.append(
                threading.Timer(RESEND_DELAY_SECONDS, signal.pthread_kill, (threading.get_ident(), received_signals[0]))
            )
            resend_timers[-1].start()
        else:
            previous_hook(error)

    try:
        with restore_signal_handlers() as handlers:
            for signal_number, handler in handlers.items():
                if handler in (signal.SIG_DFL, signal.default_int_handler):
                    sys.unraisablehook = handle_unraisable
                    signal.signal(signal_number, raise_interrupt)
            yield
    finally:
        for timer in resend_timers:
            timer.cancel()
        if sys.unraisablehook is handle_unraisable:
            sys.unraisablehook = previous_hook
        if received_signals:
            logging.disable(disabled_log_level)
            signal.raise_signal(received_signals[0])


@contextmanager
def restore_signal_handlers() -> Iterator[dict[signal.Signals, object]]:
    """Yield the handlers of `TERMINATION_SIGNALS`, and restore them on exit. Empty outside the main thread."""
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {
        signal_number: handler
        for signal_number in TERMINATION_SIGNALS
        if is_main and (handler := signal.getsignal(signal_number)) is not None
    }
    try:
        yield dict(handlers)
    finally:
        for signal_number, handler in handlers.items():
            signal.signal(signal_number, handler)
