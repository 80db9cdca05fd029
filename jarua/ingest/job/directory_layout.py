"""Builds a job tree from the standard file names in a job directory, such as `source/profiles.csv`."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from jarua.config.file_types import split_file_name
from jarua.config.inputs import Inputs, as_list, normalize_column_name
from jarua.config.job_tree import GLOBAL_OPT_OUT_KEY, NETWORK_TABLES, PAIR_TABLES, JobTree
from jarua.errors import Refusal
from jarua.ingest.opt_out.file_detection import is_opt_out_file
from jarua.ingest.readers.table_formats import detect_table_format
from jarua.schemas.run_files import RESULT_FILES
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage.location import Location


def list_job_directories(job: Location, inputs: Inputs) -> list[Location]:
    """Return the parent of a job file or, for a job directory, that directory and its networks' paths."""
    if not job.is_directory():
        return [job.parent]
    parent = job / "networks" if inputs.networks else job
    return list(dict.fromkeys([job, parent, *(parent / network_name for network_name in inputs.networks_by_name)]))


def read_job_directory(directory: Location, errors: list[str]) -> JobTree:
    """Return the job tree for the files in `directory`, and append file naming errors to `errors`.

    Raises `Refusal` if `directory` has neither `source` and `target` nor a `networks` directory with a network.
    """
    tree, unread_names = _find_table_files(directory, (*PAIR_ENDS, "networks", *PAIR_TABLES, "opt_out"), errors)
    # A job directory often contains run directories and result files too, which need no warning.
    tree["unread_files"] = [name for name in unread_names if split_file_name(name)[1] and name not in RESULT_FILES]
    parent, prefix = Location(tree.pop("networks", directory.uri)), ""
    if all(network_name in tree for network_name in PAIR_ENDS):
        container, network_names = tree, list(PAIR_ENDS)
        tree["unread_files"] += ["networks"] * (parent != directory)
    elif parent != directory and parent.is_directory() and (networks := _find_networks(parent, errors)):
        container, network_names, prefix = tree.setdefault("networks", networks), list(networks), "networks/"
    else:
        raise Refusal(
            f"{directory}: a job directory must contain source/profiles.csv and target/profiles.csv, or "
            "networks/NAME/profiles.csv for each network, in any supported file type. For any other layout, pass a "
            "job file, which `jarua init` writes."
        )
    tree[GLOBAL_OPT_OUT_KEY], tree["opt_out"] = as_list(tree.get("opt_out")), {}
    for network_name in network_names:
        network_opt_out = []
        if _is_network_directory(Location(container[network_name])):
            container[network_name], unread_names = _find_table_files(
                Location(container[network_name]), (*NETWORK_TABLES, "opt_out"), errors
            )
            tree["unread_files"] += (f"{prefix}{network_name}/{name}" for name in unread_names)
            network_opt_out = as_list(container[network_name].pop("opt_out", None))
        tree["opt_out"][network_name] = tree[GLOBAL_OPT_OUT_KEY] + network_opt_out
    return tree


def _is_network_directory(location: Location) -> bool:
    """Return whether `location` contains a network's tables, and is not itself a table of profiles."""
    return location.is_directory() and not detect_table_format(location)


def _find_networks(directory: Location, errors: list[str]) -> JobTree:
    """Return the path of each network in `directory`, by name: a directory of tables, or a profiles file."""
    paths_by_network: JobTree = {}
    for name in directory.list_names():
        stem, file_type, _ = (name, True, None) if (directory / name).is_directory() else split_file_name(name)
        stem = stem.removesuffix(".delta")
        if stem in paths_by_network:
            errors.append(f'both {paths_by_network[stem]} and {name} could be the network "{stem}". Remove one.')
        elif file_type and not name.startswith((".", "_", "~$")) and not is_opt_out_file(directory / name):
            paths_by_network[stem] = str(directory / name)
    return paths_by_network


def _find_table_files(directory: Location, table_names: Sequence[str], errors: list[str]) -> tuple[JobTree, list[str]]:
    """Return the path of each of `table_names` in `directory`, and the other names that may be intended as input.

    Appends an error to `errors` for two files of one table, and for a name that resembles a missing table's.
    """
    paths_by_table: JobTree = {}
    unread_names = []
    stems = {name: normalize_column_name(split_file_name(name)[0]) for name in directory.list_names()}
    for name, stem in stems.items():
        if stem in paths_by_table:
            errors.append(f"both {paths_by_table[stem]} and {name} could be the {stem}. Remove one.")
        elif stem in table_names:
            paths_by_table[stem] = str(directory / name)
        elif is_opt_out_file(directory / name):
            continue  # check_unreferenced_opt_out_files reports it with a specific error
        elif close_matches := get_close_matches(stem, set(table_names) - set(stems.values()), n=1, cutoff=0.85):
            errors.append(f'{directory / name} would not be read. Rename it to "{close_matches[0]}", or move it.')
        elif not re.match(r"(?i)\.|~\$|(truth|readme|licen[cs]e)\b", name):
            unread_names.append(name)
    return paths_by_table, unread_names
