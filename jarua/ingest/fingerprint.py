"""Compute content digests of a job's input files, and detect changes to them."""

import hashlib
from functools import cache

from jarua.config.file_types import split_file_name
from jarua.config.inputs import Inputs
from jarua.errors import Refusal
from jarua.ingest.readers import delta, files, streams
from jarua.ingest.readers.errors import FileParseError
from jarua.storage.digests import hash_json
from jarua.storage.location import Location


def compute_fingerprint(inputs: Inputs) -> tuple[dict[str, str], str]:
    """Return a digest for each path in `inputs`, and a path-independent digest of all contents and mappings.

    Files matched by a directory or a glob get no entry, because their names may identify users.
    """
    hash_file = cache(_hash_file)
    digests: dict[str, str] = {}
    parts: list[object] = [inputs.ignore, inputs.kinds, inputs.is_multi_network, inputs.networks_with_duplicates]
    errors: list[str] = []
    for name, table in inputs.iter_tables():
        uses_file_names, content_keys = table.uses_file_names(), dict[Location, str]()
        for path in table.path:
            try:
                file_digests = {
                    file: hash_file(file) for file in files.find_files(table.model_copy(update={"path": [path]}))
                }
            except Refusal as error:
                errors += error.errors
                continue
            digests[path] = file_digests.get(Location(path)) or hash_json([digests.get(path), *file_digests.values()])
            for file, digest in file_digests.items():
                names = [file.uri.rsplit("/", 1)[1], files.list_owner_candidates(file)] if uses_file_names else None
                content_keys[file] = hash_json(
                    [digest, split_file_name(file.uri)[1:], files.parse_partition_columns(file, table), names]
                )
        mapping = table.model_dump_json(exclude={"path"})
        same_path_tables = [
            other_name for other_name, other_table in inputs.iter_tables() if other_table.path == table.path
        ]
        parts.append([name, mapping, same_path_tables, sorted(content_keys.values())])
    if errors:
        raise Refusal(*dict.fromkeys(errors))
    return digests, hash_json(parts)


def verify_inputs_unchanged(inputs: Inputs, fingerprints: dict[str, str]) -> None:
    """Raise `Refusal` if the current digests of `inputs` differ from `fingerprints`.

    Step keys derive from `fingerprints`, so after a change a later run would reuse outputs for the wrong input.
    """
    current, _ = compute_fingerprint(inputs)
    if changed := sorted({name for name, _ in current.items() ^ fingerprints.items()}):
        raise Refusal(f"{changed[0]} changed after the run began. Run the job again once its files are complete.")


def _hash_file(file: Location) -> str:
    """Return the SHA-256 of `file`, or the digest of a Delta table. Raise `Refusal` if it is unreadable."""
    hasher = hashlib.sha256()
    try:
        if isinstance(file, delta.DeltaDirectory):
            return delta.compute_digest(file)
        for chunk in streams.read_chunks(file):
            hasher.update(chunk)
    except FileParseError as error:
        raise Refusal(f"{file}: {error}") from None
    except OSError as error:
        raise Refusal(f"{file}: cannot be read ({error}). Check your access to it.") from None
    return hasher.hexdigest()
