"""All kinds of evidence that two networks offer. A new kind is a module of its own, and a line in `Evidence.of`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from jarua.ml.core.dataset import Dataset
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.parallel_map import map_concurrent
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.evidence.associations import AssociationEvidence, associations
from jarua.ml.evidence.circles import GIVEN_CIRCLES, CircleEvidence
from jarua.ml.evidence.embeddings import EmbeddingEvidence
from jarua.ml.evidence.friends import AnchoredFriendsEvidence, FriendsEvidence
from jarua.ml.evidence.neighbourhoods import Adjacency
from jarua.ml.evidence.nodes import NodeEvidence
from jarua.ml.evidence.position import PositionEvidence
from jarua.ml.evidence.profiles import ProfileEvidence
from jarua.ml.evidence.propagation import Propagation, PropagationEvidence
from jarua.ml.evidence.protocol import Kind
from jarua.ml.evidence.ties import TiesEvidence


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Its copies share all that is large. They differ in the kinds that were worked out from anchors."""

    users: IndexRanges
    size: int
    """The number of users and nodes."""
    effort: ResourceProfile
    clock_offset: float
    relations: Adjacency | None
    profiles: ProfileEvidence
    graph_kinds: tuple[Kind, ...]
    associations: tuple[AssociationEvidence, ...]
    propagation: Propagation | None
    """None if the networks are too large for it."""
    propagated: PropagationEvidence | None = None
    embeddings: EmbeddingEvidence | None = None

    @classmethod
    def of(cls, networks: Dataset, seed: int, effort: ResourceProfile) -> Self:
        users = networks.users
        relations, links = Adjacency.of(networks.relations, networks), Adjacency.of(networks.links, networks)
        graph_kinds: list[Kind | None] = [
            FriendsEvidence(users, relations) if relations else None,
            TiesEvidence(users, networks.typed_edges) if relations and networks.typed_edges else None,
            NodeEvidence(networks, links) if links else None,
            AnchoredFriendsEvidence(relations) if relations else None,
            PositionEvidence(users, relations, effort, seed) if relations else None,
            CircleEvidence(relations) if relations and networks.uses_feature(GIVEN_CIRCLES, not effort.lean) else None,
        ]
        propagation = Propagation(networks.relations, users) if relations else None
        return cls(
            users=users,
            size=networks.nodes.stop,
            effort=effort,
            clock_offset=networks.clock_offset,
            relations=relations,
            profiles=ProfileEvidence.of(networks, effort),
            graph_kinds=tuple(filter(None, graph_kinds)),
            associations=tuple(associations(networks, effort)),
            propagation=propagation if propagation and propagation.affordable else None,
        )

    @property
    def kinds(self) -> list[Kind]:
        """In the order of a saved model's columns."""
        kinds = self.profiles, *self.graph_kinds, *self.associations, self.propagated, self.embeddings
        return [kind for kind in kinds if kind]

    def without(self, groups: Collection[str]) -> Self:
        """The same, but blind to these attributes."""
        kept = tuple(kind for kind in self.associations if kind.measure.group not in groups)
        return replace(self, profiles=self.profiles.without(groups), associations=kept)

    def narrowed(self, judges: Sequence[Pairs]) -> list[Self]:
        """For each set of anchors, this evidence as worked out from those alone."""
        parts = list(zip(self.profiles.narrowed(judges), judges, strict=True))
        return map_concurrent(lambda part: replace(self, profiles=part[0]).propagating_from(part[1]), parts)

    def propagating_from(self, anchors: Pairs) -> Self:
        return replace(self, propagated=self.propagation.evidence(anchors)) if self.propagation else self
