"""The words and names of the posts, places and other nodes that each user reaches."""

from collections.abc import Iterator
from functools import partial

from jarua.ml.core import tfidf
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.sparse import scale_matrix
from jarua.ml.evidence.comparison import Comparison, Material, Part, inner_product
from jarua.schemas.results import TYPED_NODES_GROUP, Feature


def parts(material: Material) -> list[Part]:
    return [partial(_comparisons, material)] if material.networks.node_texts else []


def _comparisons(material: Material) -> Iterator[Comparison]:
    networks, most = material.networks, material.effort.pooled_neighbours
    assert networks.node_texts
    users, words = networks.users.stop, tfidf.count_tokens(networks.node_texts.words).sign()
    for kind, nodes in networks.node_types.items():
        near = networks.links[:users, nodes]
        reached = keep_top_k_per_row(near if near.nnz else networks.indirect_links[:users, nodes], most)
        yield inner_product(
            Feature(TYPED_NODES_GROUP, f"words of each user's {kind} nodes"),
            tfidf.compute_tfidf(reached @ words[nodes]),
        )
    heads = tfidf.count_unqualified_names(networks.node_texts.latin)
    for label, links in (("linked", networks.links), ("farther", networks.indirect_links)):
        reached = keep_top_k_per_row(links[:users], most)
        yield inner_product(
            Feature(TYPED_NODES_GROUP, f"words of all {label} nodes"), tfidf.compute_tfidf(reached @ words)
        )
        names = (reached @ heads).sign()
        weighted = scale_matrix(names, columns=tfidf.compute_idf(names) ** 0.5)
        yield inner_product(Feature(TYPED_NODES_GROUP, f"names of all {label} nodes"), weighted)
