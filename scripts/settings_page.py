"""Regenerate the tables of docs/settings.md from the settings and presets: python scripts/settings_page.py"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from jarua.config.builtin import list_builtin_names, load_builtin
from jarua.config.settings import Section, Settings
from jarua.runtime.plan import STAGES

PAGE_PATH = Path(__file__).parents[1] / "docs" / "settings.md"
GENERATED_MARKER = "<!-- scripts/settings_page.py writes everything below this line. -->"
_BOUND_SYMBOLS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPE_LABELS = {"boolean": "`true`, `false`", "null": "`null`", "string": "text", "array": "list"}


def render_page() -> str:
    """Return the text of docs/settings.md: its existing introduction, followed by regenerated tables."""
    introduction, _ = PAGE_PATH.read_text(encoding="utf-8").split(GENERATED_MARKER)
    lines = [introduction + GENERATED_MARKER, "", "## General", "", *_render_settings_table(Settings, "")]
    for name, section in Settings():
        if isinstance(section, Section):
            lines += [
                "",
                f"## {name}",
                "",
                str(section.__doc__),
                "",
                *_render_settings_table(type(section), f"{name}."),
            ]
    lines += ["", "## Presets", "", "| Preset | Changes to the defaults |", "| --- | --- |"]
    for name in list_builtin_names("preset"):
        lines.append(f"| `{name}` | {', '.join(_format_assignments(load_builtin('preset', name, [])))} |")
    return "\n".join([*lines, ""])


def _render_settings_table(section: type[Section], prefix: str) -> Iterator[str]:
    """Yield the Markdown table lines for the fields of `section`, with `prefix` before each key."""
    yield "| Setting | Default | Values | First stage | Meaning |"
    yield "| --- | --- | --- | --- | --- |"
    schemas = section.model_json_schema()["properties"]
    for name, field in section.model_fields.items():
        if not isinstance(field.default, Section):
            key, description = prefix + name, " ".join(str(field.description).split())
            reading_stages = (
                stage for stage, dependencies in STAGES.items() if {key, prefix[:-1]} & set(dependencies.settings)
            )
            stage = next(reading_stages, "none")
            yield (
                f"| `{key}` | `{_format_yaml(field.default)}` | {_describe_allowed_values(schemas[name])} "
                f"| {stage} | {description} |"
            )


def _describe_allowed_values(schema: Mapping[str, Any]) -> str:
    """Return a Markdown description of the values that the JSON `schema` accepts."""
    if "anyOf" in schema:
        return ", or ".join(map(_describe_allowed_values, schema["anyOf"]))
    if "$ref" in schema:
        return "[a comparison](evidence.md#your-own-comparison)"
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "additionalProperties" in schema:
        return f"mapping to {_describe_allowed_values(schema['additionalProperties'])}"
    bounds = " and ".join(f"{symbol} {schema[bound]}" for bound, symbol in _BOUND_SYMBOLS.items() if bound in schema)
    return f"{_TYPE_LABELS.get(schema['type'], schema['type'])} {bounds}".strip()


def _format_assignments(tree: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield a `dotted.key=value` code span for each leaf of `tree`."""
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _format_assignments(value, f"{prefix}{name}.")
        else:
            yield f"`{prefix}{name}={_format_yaml(value)}`"


def _format_yaml(value: Any) -> str:
    """Return `value` as one line of flow-style YAML."""
    return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
