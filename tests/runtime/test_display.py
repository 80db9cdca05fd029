import logging

import pytest

from jarua.runtime.display import ProgressDisplay
from jarua.runtime.plan import Step

MESSAGE = "round 1 match    already done"


def test_messages_go_to_standard_error_if_logging_is_not_configured(capsys, caplog):
    ProgressDisplay().report_reused_step(Step("match"))

    assert (capsys.readouterr().err, caplog.messages) == (f"{MESSAGE}\n", [])


@pytest.mark.parametrize(
    ("logger_name", "level", "quiet", "expected"),
    [
        ("jarua", logging.INFO, False, [MESSAGE]),
        (None, logging.INFO, False, [MESSAGE]),
        ("jarua", logging.WARNING, False, []),
        ("jarua", logging.INFO, True, []),
    ],
)
def test_a_program_that_configures_logging_routes_the_messages(capsys, caplog, logger_name, level, quiet, expected):
    caplog.set_level(level, logger_name)

    ProgressDisplay(quiet).report_reused_step(Step("match"))

    assert (capsys.readouterr().err, caplog.messages) == ("", expected)
