"""Generate a synthetic source and target network, with anchors and ground truth."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from jarua.errors import Refusal
from jarua.schemas.tables import PAIR_ENDS
from jarua.synthetic.accounts import (
    PSEUDONYMOUS_FRACTION,
    choose_handles,
    generate_post_texts,
    generate_profiles,
    generate_venues,
)
from jarua.synthetic.graph import OBSERVED_EDGE_FRACTION, generate_latent_graph, sample_observed_edges
from jarua.synthetic.people import People, generate_people
from jarua.synthetic.tables import Columns, generate_ids, write_string_table

POSTS_PER_USER = 2


def generate_network_pair(
    output_directory: str | os.PathLike[str],
    user_count: int = 1500,
    seed: int = 0,
    *,
    relations_per_user: float = 10,
    overlap: float = 0.6,
    anchor_fraction: float = 0.3,
    with_posts: bool = False,
) -> Path:
    """Write a data directory with `user_count` accounts in each of two networks, and return its path.

    The fraction `overlap` of a network's users also has an account in the other. `anchor_fraction` of the true pairs
    are written to anchors.parquet, and the others to truth.parquet.
    """
    if user_count < 1 or relations_per_user < 0 or not (0 <= overlap <= 1 and 0 <= anchor_fraction <= 1):
        raise Refusal(
            "Expected user_count >= 1, relations_per_user >= 0, and overlap and anchor_fraction from 0 to 1, but got "
            f"{user_count=}, {relations_per_user=}, {overlap=}, {anchor_fraction=}."
        )
    root, rng = Path(output_directory), np.random.default_rng(seed)
    shared_count, relation_count = round(user_count * overlap), round(user_count * relations_per_user)
    people = generate_people(rng, 2 * user_count - shared_count)
    person_order = rng.permutation(len(people))
    latent_edges = generate_latent_graph(
        rng, people.community, round(relation_count / OBSERVED_EDGE_FRACTION * (len(people) / user_count) ** 2)
    )
    # Generate both networks' accounts for every person, so that a profile does not reveal whether it has a match.
    pseudonymous_masks = rng.random((2, len(people))) < PSEUDONYMOUS_FRACTION
    handles = [choose_handles(rng, people, is_pseudonymous) for is_pseudonymous in pseudonymous_masks]
    # Posts use a separate random stream, so that `with_posts` changes no other table.
    post_rng = rng.spawn(1)[0]
    venues = generate_venues(post_rng, people)

    pairs = {}
    for index, (network, network_people) in enumerate(
        zip(PAIR_ENDS, [person_order[:user_count], person_order[-user_count:]], strict=True)
    ):
        members, ids = rng.permutation(network_people), generate_ids(rng, "u", user_count)
        account_indices = np.full(len(people), -1, dtype=np.int32)
        account_indices[members] = np.arange(user_count)
        pairs[f"{network}_id"] = ids.take(account_indices[person_order[user_count - shared_count : user_count]])

        profiles = generate_profiles(rng, people, pseudonymous_masks[index], handles[index], handles[1 - index])
        write_string_table(
            root / network / "profiles.parquet",
            {"id": ids} | {name: values[members] for name, values in profiles.items()},
        )
        activity = rng.lognormal(0, 0.6, len(people)) * np.where(pseudonymous_masks[index], 0.12, 1)
        src, dst = sample_observed_edges(rng, latent_edges, account_indices, activity, relation_count)
        write_string_table(
            root / network / "relations.parquet", {"src": ids.take(src), "dst": ids.take(dst)} if len(src) else None
        )
        nodes, links = (
            _generate_post_tables(post_rng, people, venues, members, ids, activity) if with_posts else (None, None)
        )
        write_string_table(root / network / "nodes.parquet", nodes)
        write_string_table(root / network / "links.parquet", links)

    anchor_count = round(shared_count * anchor_fraction)
    write_string_table(
        root / "anchors.parquet", {name: ids[:anchor_count] for name, ids in pairs.items()} if anchor_count else None
    )
    write_string_table(root / "truth.parquet", {name: ids[anchor_count:] for name, ids in pairs.items()})
    return root


def _generate_post_tables(
    rng: Generator,
    people: People,
    venues: tuple[np.ndarray, np.ndarray],
    members: np.ndarray,
    ids: pa.Array,
    activity: np.ndarray,
) -> tuple[Columns, Columns]:
    """Return one network's node and link columns. Links are user-post, and post-location for check-in posts."""
    venue_names, person_venues = venues
    authors = rng.choice(len(members), POSTS_PER_USER * len(members), p=activity[members] / activity[members].sum())
    checkin_posts = np.flatnonzero(rng.random(len(authors)) < 0.5)
    visited_venues, checkin_venue_indices = np.unique(
        person_venues[members[authors[checkin_posts]], rng.integers(3, size=len(checkin_posts))], return_inverse=True
    )
    order = rng.permutation(len(visited_venues))
    post_ids, location_ids = generate_ids(rng, "p", len(authors)), generate_ids(rng, "l", len(visited_venues))
    nodes = {
        "id": pa.concat_arrays([post_ids, location_ids.take(order)]),
        "type": np.repeat(np.array(["post", "location"], dtype=object), [len(authors), len(visited_venues)]),
        "text": np.concatenate(
            [generate_post_texts(rng, people, members[authors]), venue_names[visited_venues[order]]]
        ),
    }
    links = {
        "src": pa.concat_arrays([ids.take(authors), post_ids.take(checkin_posts)]),
        "dst": pa.concat_arrays([post_ids, location_ids.take(checkin_venue_indices)]),
    }
    return nodes, links
