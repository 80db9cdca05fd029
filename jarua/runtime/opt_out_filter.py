"""Removes opted-out accounts from result tables, given only digests of their ids."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.settings import Section
from jarua.ingest.ids.aliases import normalize_ids, to_string_array
from jarua.schemas.tables import NetworkName
from jarua.storage.digests import hash_json
from jarua.storage.location import Location

_FILE_NAME = "work/opt-out.json"


class OptOutFilter(Section):
    """A job's opt-out list as a run directory stores it, so that later steps and `promote` need no input files."""

    key: str = ""
    """A digest of the list, which the manifest records as `opt_out_key`. Empty if the list has no entries."""
    read_at: str = ""
    """When the list was read, in ISO 8601."""
    digests: dict[NetworkName, list[str]] = {}  # noqa: RUF012 (pydantic copies mutable defaults)
    """For each network of the job, the digests of the normalized ids."""

    @classmethod
    def from_ids(cls, ids: Mapping[NetworkName, set[str]]) -> Self:
        """Build a filter from the opted-out `ids` of each network, with the current time as `read_at`."""
        return cls(
            key=hash_json({network: sorted(network_ids) for network, network_ids in ids.items()})
            if any(ids.values())
            else "",
            read_at=get_timestamp(),
            digests={network: sorted(_hash_ids(to_string_array(network_ids))) for network, network_ids in ids.items()},
        )

    @classmethod
    def from_run_directory(cls, root: Location) -> Self:
        """Load the filter of the last run that began in `root`. It is empty if `root` has none."""
        return cls.model_validate((root / _FILE_NAME).read_json()) if (root / _FILE_NAME).exists() else cls()

    def save(self, root: Location) -> None:
        """Write the filter to `work/opt-out.json` in the run directory `root`."""
        (root / _FILE_NAME).write_json(self.model_dump())

    def is_applied_to(self, manifest: Mapping[str, Any]) -> bool:
        """Return whether the run of `manifest` used this opt-out list, and so was not trained on its accounts.

        Checking the run's accounts is not sufficient: its model may come from a previous run with different input. An
        empty list counts as applied to every run.
        """
        return not self.key or manifest.get("opt_out_key") == self.key

    def drop_rows(self, table: pa.Table, run_networks: Collection[NetworkName], has_qualified_ids: bool) -> pa.Table:
        """Return the result `table` of a run with `run_networks`, without the rows of opted-out accounts."""
        if not self.key:
            return table
        if "account_id" in table.column_names:
            return table.filter(~self._get_mask(table["network"], table["account_id"], run_networks))
        for column in (name for name in table.column_names if name.endswith(("source_id", "target_id"))):
            if has_qualified_ids:
                networks, ids = (
                    pc.replace_substring_regex(table[column], pattern, "") for pattern in ("(?s):.*", "^[^:]*:")
                )
            else:
                networks, ids = pa.repeat(column.split("_")[-2], len(table)), table[column]
            table = table.filter(~self._get_mask(networks, ids, run_networks))
        return table

    def _get_mask(
        self, networks: pa.ChunkedArray, ids: pa.ChunkedArray, run_networks: Collection[NetworkName]
    ) -> np.ndarray:
        """Return a mask of the opted-out accounts among `networks` and `ids`.

        For a network that is not in the job, these entries apply: those for all networks, those qualified with its
        name, and those of the networks that are not in `run_networks`, because it may have been renamed to one of them.
        """
        digests = {network: set(values) for network, values in self.digests.items()}
        new_lists = (values for network, values in digests.items() if network not in run_networks)
        absent_digests = set.intersection(*digests.values()).union(*new_lists)
        mask = np.zeros(len(ids), bool)
        for network in pc.unique(networks).drop_null().to_pylist():
            is_in_network = pc.is_in(networks, to_string_array([network]))
            distinct_ids = pc.unique(ids.filter(is_in_network)).drop_null()
            id_variants = [distinct_ids]
            if network not in digests:
                id_variants += [
                    pc.binary_join_element_wise(network, distinct_ids, separator) for separator in (":", ": ")
                ]
            network_digests = digests.get(network, absent_digests)
            for variant in id_variants if network_digests else ():
                is_opted_out = pa.array((id_digest in network_digests for id_digest in _hash_ids(variant)), pa.bool_())
                mask |= np.asarray(pc.and_(is_in_network, pc.is_in(ids, distinct_ids.filter(is_opted_out))), bool)
        return mask


def _hash_ids(ids: pa.Array) -> Iterable[str]:
    """Return the hex digest of each of `ids` after normalization."""
    return (hashlib.blake2s(id_key.encode(), digest_size=16).hexdigest() for id_key in normalize_ids(ids).to_pylist())


def get_timestamp() -> str:
    """Return the current UTC time in ISO 8601. Manifests compare these as strings."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")
