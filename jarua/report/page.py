"""Render `report.html`, a self-contained file that needs no server or network access."""

import json
import shlex
from collections import defaultdict
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from jarua.report import messages
from jarua.schemas.formatting import format_percent, format_percent_floor, format_percent_range
from jarua.schemas.reports import Explanation, ReportData
from jarua.schemas.summaries import get_user_counts

MAX_SECTION_BYTES = {"sample": 1_000_000, "review": 1_000_000, "audit": 600_000}
MAX_VERDICT_BYTES = 400_000
"""Size limits of the embedded JSON. The chart library adds under 5 MB, and the search index at most 2 MB."""
MAX_FEATURE_GROUPS = 12
SCRIPTS = ("common.js", "charts.js", "pair.js", "labels.js", "search.js", "review.js")
SCRIPT_DATA_KEYS = ("key", "method", "cuts", "rounds", "index", "folder", "reasons", "audit_name")


def render_page(report: ReportData) -> bytes:
    """Render `report` as UTF-8 HTML with its data, styles and scripts inlined."""
    report_fields: dict[str, Any] = {**report}
    sections = {
        name: _truncate_to_bytes(report_fields[name], max_bytes) for name, max_bytes in MAX_SECTION_BYTES.items()
    }
    verdicts = report["verdicts"] if len(_to_script_json(report["verdicts"]).encode()) <= MAX_VERDICT_BYTES else None
    common_context = sections | {
        "evidence": _average_contributions(report["sample"]),
        "groups": messages.GROUP_DESCRIPTIONS,
    }
    user_counts, is_multi_network = get_user_counts(report["inputs"]), bool(report["inputs"].get("pool"))
    script_data = common_context | {name: report_fields[name] for name in SCRIPT_DATA_KEYS}
    script_data |= {
        "verdicts": verdicts or [],
        "threshold": report["result"]["threshold"],
        "pooled": is_multi_network,
        "sources": sum(user_counts.values()) if is_multi_network else user_counts["source"],
        "headings": messages.STATUS_HEADINGS,
        "legend": messages.LEGEND,
        "no_candidates": messages.NO_CANDIDATES_REASON,
    }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "percent": format_percent,
        "at_least": format_percent_floor,
        "span": format_percent_range,
        "thousands": "{:,}".format,
    }
    environment.filters |= {"shell": shlex.quote, "sentences": messages.format_audit_sentences}
    return (
        environment.from_string(_read_asset("report.html"))
        .render(
            report_fields | common_context,
            users=user_counts,
            pooled=is_multi_network,
            verdicts=verdicts,
            data=Markup(_to_script_json(script_data)),
            style=Markup(_read_asset("report.css")),
            library=Markup((files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")),
            script=Markup("\n".join(map(_read_asset, SCRIPTS))),
        )
        .encode()
    )


def _read_asset(name: str) -> str:
    """Return the text of the file `name` in the package's `assets` directory."""
    return (files("jarua.report") / "assets" / name).read_text("utf-8")


def _to_script_json(value: Any) -> str:
    """Serialize `value` with `<` escaped, so that it cannot close the enclosing script element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _truncate_to_bytes[T](pairs: list[T], max_bytes: int) -> list[T]:
    """Return the longest prefix of `pairs` whose JSON fits in `max_bytes`."""
    return [pair for pair in pairs if (max_bytes := max_bytes - len(_to_script_json(pair).encode())) >= 0]


def _average_contributions(sample: list[Explanation]) -> list[dict[str, Any]]:
    """Return each group's mean positive and negative contribution to predicted matches, largest first."""
    predicted = [pair for pair in sample if pair["status"] == "found"]
    means: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for contribution in (contribution for pair in predicted for contribution in pair["contributions"]):
        means[contribution["group"]][contribution["contribution"] < 0] += contribution["contribution"] / len(predicted)
    ranked = sorted(means.items(), key=lambda item: item[1][1] - item[1][0])[:MAX_FEATURE_GROUPS]
    return [{"group": group, "for": positive, "against": negative} for group, (positive, negative) in ranked]
