"""The record type for a pair of accounts that the job labels as a match or a non-match."""

from typing import NamedTuple

from jarua.schemas.tables import NetworkName

type Account = tuple[NetworkName, str]


class LabelledPair(NamedTuple):
    """A row of anchors, rejected pairs or verdicts. A row with a `person_id` has the same account at both ends."""

    table_name: str
    file: str
    row_label: str
    is_match: bool
    network_names: tuple[NetworkName, NetworkName]
    ids: tuple[str, str]
    person_id: str | None
    audit: str | None

    @property
    def accounts(self) -> tuple[Account, ...]:
        """The network name and id of each end."""
        return tuple(zip(self.network_names, self.ids, strict=True))

    @property
    def edge_type(self) -> str:
        """The pair's value in the `kind` column of `EDGES`."""
        return "member" if self.person_id else "anchor" if self.is_match else "rejected"
