"""Loads a job from a YAML file, a directory or a mapping, applies its preset and overrides, and validates it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from pydantic import ValidationError

from jarua.config import yaml_loader
from jarua.config.builtin import load_builtin
from jarua.config.formats import expand_network_tables
from jarua.config.inputs import Inputs, normalize_column_name
from jarua.config.job import Job
from jarua.config.job_tree import GLOBAL_OPT_OUT_KEY, JobTree, apply_override, list_network_entries, merge_trees
from jarua.config.messages import format_validation_error
from jarua.config.settings import Settings
from jarua.errors import Refusal
from jarua.ingest.job.directory_layout import list_job_directories, read_job_directory
from jarua.ingest.job.paths import resolve_paths
from jarua.ingest.opt_out.file_detection import check_unreferenced_opt_out_files
from jarua.storage.location import Location


class JobValidationError(Refusal):
    """An invalid job. `inputs` is set if that part is valid, so that the input files can still be checked."""

    inputs: Inputs | None = None


def load_job(
    job: str | os.PathLike[str] | Mapping[str, Any], preset: str | None = None, overrides: Sequence[str] = ()
) -> Job:
    """Load and validate `job`. Raises one `JobValidationError` with all validation errors.

    Precedence, from lowest to highest: defaults, `preset`, `job`, and the `key=value` strings in `overrides`. Paths in
    a mapping or an override are relative to the working directory.
    """
    errors: list[str] = []
    working_directory = Location.from_path(".")
    if isinstance(job, Mapping):
        origin, tree = "The job", resolve_paths(merge_trees({}, job), working_directory)
    else:
        origin, tree = os.fspath(job), _read_job_tree(Location.from_path(job), errors)
    for override in overrides:
        apply_override(tree, override, errors)
    tree = resolve_paths(tree, working_directory)
    job_preset = tree.pop("preset", None)
    if preset := preset or job_preset:
        tree = merge_trees(load_builtin("preset", preset, errors), tree)
    for container, network_name in list_network_entries(tree):
        if isinstance(container[network_name], dict):
            expand_network_tables(container[network_name], errors)
    if (global_opt_out := tree.pop(GLOBAL_OPT_OUT_KEY, None)) and isinstance(
        opt_out_by_network := tree.get("opt_out"), dict
    ):
        for _, network_name in list_network_entries(tree):
            paths = [table.get("path") for table in opt_out_by_network.setdefault(network_name, [])]
            opt_out_by_network[network_name] += [table for table in global_opt_out if table.get("path") not in paths]
    inputs = {key: value for key in Inputs.model_fields if (value := tree.pop(key, None)) is not None}
    if isinstance(text_settings := tree.get("text"), dict) and isinstance(text_settings.get("levels"), dict):
        text_settings["levels"] = {
            normalize_column_name(str(name)): level for name, level in text_settings["levels"].items()
        }
    models: JobTree = {}
    for name, model, raw_values in ("inputs", Inputs, inputs), ("settings", Settings, tree):
        try:
            models[name] = model.model_validate(raw_values)
        except ValidationError as error:
            errors += map(format_validation_error, error.errors())
    if "inputs" in models and not isinstance(job, Mapping):
        errors += check_unreferenced_opt_out_files(
            models["inputs"], list_job_directories(Location.from_path(job), models["inputs"])
        )
    if (
        len(models) == 2
        and models["inputs"].is_multi_network
        and (models["settings"].encoder not in ("auto", "none") or models["settings"].clustering)
    ):
        errors.append(
            "the encoders, the papers' presets and `clustering` take a `source` and a `target`, without `duplicates`. "
            "Remove them from a job with `networks` or `duplicates`."
        )
    if errors:
        validation_error = JobValidationError(*(f"{origin}: {message}" for message in dict.fromkeys(errors)))
        validation_error.inputs = models.get("inputs")
        raise validation_error
    return Job(**models)


def _read_job_tree(location: Location, errors: list[str]) -> JobTree:
    """Return the unvalidated tree of the job file or job directory at `location`, with absolute paths."""
    try:
        if not location.exists():
            raise Refusal(f"{location}: there is no such job file or directory. `jarua init` writes a job file.")
        if location.is_directory():
            return resolve_paths(read_job_directory(location, errors), location)
        tree = yaml_loader.load_yaml(location.read_bytes())
    except OSError as error:
        raise Refusal(f"{location}: cannot be read ({error}). Check the path and your access to it.") from None
    except KeyError as error:
        raise Refusal(f'{location}: has the key "{error.args[0]}" twice in one mapping. Merge the two.') from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line_suffix = f" at line {position.line + 1}" if (position := getattr(error, "problem_mark", None)) else ""
        raise Refusal(
            f"{location}: not valid YAML{line_suffix}. A job is a directory or a UTF-8 YAML file; check its "
            "indentation, and quote values that contain *, [] or a colon."
        ) from None
    if not isinstance(tree, dict):
        raise Refusal(f"{location}: a job file maps `source` and `target` to their files. `jarua init` writes one.")
    return resolve_paths(merge_trees({}, tree), location.parent)
