"""Posts, places and other typed nodes, aligned along with the users. An aligned one is a neighbour in common."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from jarua.ml.core import tfidf
from jarua.ml.core.assignment import normalize_assignment
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.dot_products import compute_paired_dot
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.search import RankedPairs, compute_search_budget, search_sparse_candidates
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.evidence.neighbourhoods import Adjacency, Neighbourhoods
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.schemas.results import TYPED_NODES_GROUP
from jarua.storage import array_store

LIST = 5
EVEN_COSINE, COSINE_SLOPE = 0.7, 12.0
"""No node pairs are known, so text is weighed by a fixed rule: even odds at this cosine, rising this steeply."""
SAME_HEAD = 0.9
"""The cosine that stands for two names that differ only in a qualifier."""
WITHOUT_TEXT, LINK_WEIGHT = -6.0, 0.5


class NodeEvidence:
    """Nodes pair up by their text, and by the matched users and nodes that link to both."""

    def __init__(self, networks: Dataset, links: Adjacency) -> None:
        assert networks.node_texts
        self.users, self.nodes, self.links = networks.users, networks.nodes, links
        self.far_links = Adjacency.of(networks.indirect_links, networks)
        words = tfidf.compute_tfidf(tfidf.count_tokens(networks.node_texts.words))
        self.has_text = np.diff(words.indptr) > 0
        # Spelling tells apart names, which are short. Posts are compared by their words.
        is_name = np.diff(words.indptr) <= 6
        spelling = tfidf.compute_tfidf(
            tfidf.count_char_ngrams(tfidf.normalize_alphanumeric(networks.node_texts.latin, is_name))
        )
        self.texts = array_store.to_memory_mapped(
            (words, spelling, tfidf.count_unqualified_names(networks.node_texts.latin) * SAME_HEAD**0.5)
        )
        budget = compute_search_budget(self.nodes)
        lists = [found for rows in self.texts for found in search_sparse_candidates(rows, self.nodes, LIST, budget)]
        self.by_text = RankedPairs.union(*lists).pairs
        self.from_text = self._weigh(self.by_text, 0.0)

    def given(self, alignment: Alignment) -> NodeView:
        believed = alignment.believed + self._node_beliefs(alignment.believed)
        far = Neighbourhoods(self.far_links, believed) if self.far_links else None
        return NodeView(self.users, alignment, Neighbourhoods(self.links, believed), far)

    def _node_beliefs(self, users: sp.csr_array) -> sp.csr_array:
        """The believed node pairs, given the believed user pairs."""
        around = Neighbourhoods(self.links, users + self.from_text)
        by_links = RankedPairs.union(*around.lists(self.nodes, LIST, np.ones(self.nodes.stop))).pairs
        pairs = Pairs.union(self.by_text, by_links)
        _, log_ratio = around.measure(pairs, TYPED_NODES_GROUP, "", brief=True).values()
        # Networks record different links, so a missing one says little against two nodes of one name.
        return self._weigh(pairs, LINK_WEIGHT * log_ratio.clip(min=-2))

    def _weigh(self, pairs: Pairs, from_links: np.ndarray | float) -> sp.csr_array:
        cosine = np.max([compute_paired_dot(rows, pairs) for rows in self.texts], axis=0)
        both = self.has_text[pairs.source] & self.has_text[pairs.target]
        log_odds = np.where(both, COSINE_SLOPE * (cosine - EVEN_COSINE), WITHOUT_TEXT) + from_links
        chance = expit(normalize_assignment(pairs, log_odds, self.nodes.stop))
        return build_symmetric_matrix(*pairs.take(chance > 0.05), self.nodes.stop, chance[chance > 0.05])


class NodeView(NamedTuple):
    users: IndexRanges
    alignment: Alignment
    near: Neighbourhoods
    far: Neighbourhoods | None

    def propose(self, breadth: Breadth) -> Iterator[RankedPairs]:
        for around in filter(None, (self.near, self.far)):
            yield from around.lists(self.users, breadth.by_graph, self.alignment.appeal)

    def measure(self, pairs: Pairs) -> Columns:
        farther = self.far.measure(pairs, TYPED_NODES_GROUP, "matched farther nodes", brief=True) if self.far else {}
        return self.near.measure(pairs, TYPED_NODES_GROUP, "matched nodes") | farther
