"""Reads the datasets published by JARUA's authors: pickled graphs and attributes, and pairs as JSON."""

import io
import pickle
import re
from typing import Any

import pyarrow as pa

from jarua.errors import Refusal
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage.location import Location

ATTRIBUTE_NAMES = ("name", "affiliation", "text")
"""Column names for each node's three strings in `attrs`: name; location or affiliation; posts or paper titles."""
_ALLOWED_GLOBALS = {
    *(("builtins", name) for name in ("dict", "list", "set", "tuple", "object")),
    ("collections", "OrderedDict"),
    ("collections", "defaultdict"),
    ("copyreg", "_reconstructor"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),  # how protocol 5 stores an array
}


class _NetworkxStub:
    """Receives the pickled state of a networkx object, so that no networkx code runs."""


class _RestrictedUnpickler(pickle.Unpickler):
    """An unpickler that loads only `_ALLOWED_GLOBALS`, and substitutes `_NetworkxStub` for networkx classes."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if module.startswith("networkx.classes."):
            return _NetworkxStub
        if (module, name) not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it references {f'{module}.{name}'!r}, which is not allowed and was not run")
        return super().find_class(module, name)


def read_jarua_dataset(directory: Location, ratio: float | None) -> dict[str, pa.Table]:
    """Return the tables of the dataset in `directory`, by name. `ratio` selects the train/test split.

    The graphs' node attributes are never read, because `dblp key` would leak the ground truth.
    """
    dataset_directories = (
        [directory / name for name in directory.list_names() if (directory / name / "networks").exists()]
        if directory.is_directory()
        else []
    )
    if len(dataset_directories) == 1:
        directory = dataset_directories[0]
    elif not (directory / "networks").exists():
        raise Refusal(
            f"{directory}: has no file named networks. Pass the directory that contains it, such as data/dblp."
        )
    try:
        graphs = [vars(graph)["_adj"] for graph in _load_pickle(directory / "networks")]
        node_ids = [sorted(map(int, graph)) for graph in graphs]
        edges = [
            sorted({(min(a, b), max(a, b)) for a, neighbours in graph.items() for b in neighbours}) for graph in graphs
        ]
        networks = list(zip(PAIR_ENDS, node_ids, edges, strict=True))
    except TypeError, KeyError, ValueError, AttributeError:
        raise Refusal(
            f"{directory / 'networks'}: does not contain two networkx graphs with integer nodes. Download it again."
        ) from None
    attrs = _load_pickle(directory / "attrs") if (directory / "attrs").exists() else None
    tables = {}
    for network, nodes, pairs in networks:
        try:
            rows = [(str(node), *(() if attrs is None else attrs[node])) for node in nodes]
            tables[f"{network}/profiles"] = _build_string_table(
                ("id", *(() if attrs is None else ATTRIBUTE_NAMES)), rows
            )
        except LookupError, TypeError, ValueError:
            raise Refusal(
                f"{directory / 'attrs'}: does not contain three strings for each node. Download it again."
            ) from None
        tables[f"{network}/relations"] = _build_string_table(("src", "dst"), pairs)
    return tables | _read_train_test_split(directory, ratio)


def _read_train_test_split(directory: Location, ratio: float | None) -> dict[str, pa.Table]:
    """Return the training pairs for `ratio` as `anchors`, and the test pairs as `truth`.

    `ratio` defaults to the only one available, or else 0.3. Without a split, all pairs of `anchors.txt` are anchors.
    """
    split_files = {
        (match[1], float(match[2])): directory / name
        for name in directory.list_names()
        if (match := re.fullmatch(r"(train|test)_pairs(0?\.\d+)\.txt", name))
    }
    ratios = sorted(fraction for split, fraction in split_files if split == "train")
    if not ratios and ratio is None:
        return {"anchors": _read_pairs(directory / "anchors.txt")} if (directory / "anchors.txt").exists() else {}
    ratio = ratio if ratio is not None else ratios[0] if len(ratios) == 1 else 0.3
    train, test = split_files.get(("train", ratio)), split_files.get(("test", round(1 - ratio, 6)))
    if not (train and test):
        raise Refusal(f"{directory}: lacks train_pairs{ratio}.txt or its test pairs. Set --ratio to one of {ratios}.")
    return {"anchors": _read_pairs(train), "truth": _read_pairs(test)}


def _read_pairs(file: Location) -> pa.Table:
    """Read a JSON list of [source, target] pairs as a table of `source_id` and `target_id`."""
    try:
        return _build_string_table(("source_id", "target_id"), file.read_json())
    except TypeError, ValueError:
        raise Refusal(f"{file}: is not a JSON list of [source, target] pairs. Download it again.") from None


def _load_pickle(file: Location) -> Any:
    try:
        return _RestrictedUnpickler(io.BytesIO(file.read_bytes())).load()
    except Exception as error:  # a corrupt pickle can raise any exception
        raise Refusal(f"{file}: cannot be unpickled: {error}. Use the authors' original file.") from None


def _build_string_table(names: tuple[str, ...], rows: list[Any]) -> pa.Table:
    """Build a table with the string columns `names` from `rows`. None stays null."""
    columns = zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True)
    return pa.table(
        {
            name: pa.array([cell if cell is None else str(cell) for cell in cells], pa.string())
            for name, cells in columns
        }
    )
