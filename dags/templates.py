"""Templates in a trigger's params."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from jarua.errors import Refusal


def render_date_template(name: str, template: str, date: datetime, finalize: Callable[[object], str] = str) -> str:
    """Render `template`, the value of the param `name`, with only Airflow's variables for `date`.

    Airflow's own context would let whoever may trigger a run read connections, variables and the DAG directory's files.
    """
    dates = {
        "ds": f"{date:%Y-%m-%d}",
        "ds_nodash": f"{date:%Y%m%d}",
        "ts": date.isoformat(),
        "ts_nodash": f"{date:%Y%m%dT%H%M%S}",
        "logical_date": date,
    }
    try:
        return _compile_template(template, finalize).render(dates)
    except Exception as error:  # a template is a program, and can fail in any way
        raise Refusal(f"The template in the param {name} fails: {error}. It may use {', '.join(dates)}.") from None


def get_series_globs(name: str, template: str, date: datetime) -> list[str]:
    """Return globs for the paths that `template` gives on any date. They match nothing else, such as `runs/latest`."""
    midnight = date.replace(hour=0, minute=0, second=0, microsecond=0)
    # A year of days, early and late, has every month name, weekday name and field width.
    dates = (midnight + timedelta(days=day, microseconds=-is_late) for day in range(366) for is_late in (0, 1))
    return sorted({render_date_template(name, template, sample, _mask_digits) for sample in (date, *dates)})


def _mask_digits(value: object) -> str:
    return re.sub(r"\d", "[0-9]", str(value))


@lru_cache
def _compile_template(template: str, finalize: Callable[[object], str]) -> Template:
    return ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=finalize).from_string(template)
