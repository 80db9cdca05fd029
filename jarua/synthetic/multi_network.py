"""Generate any number of synthetic networks, in which some people have a duplicate account."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from jarua.synthetic.accounts import PSEUDONYMOUS_FRACTION, choose_handles, generate_profiles
from jarua.synthetic.graph import OBSERVED_EDGE_FRACTION, generate_latent_graph, sample_observed_edges
from jarua.synthetic.people import generate_people
from jarua.synthetic.tables import generate_ids, write_string_table

MEMBERSHIP_FRACTION = 0.6
"""The fraction of all people that have an account in each network."""
DUPLICATE_EDGE_FRACTION = 0.4
"""The fraction of a person's relations that are moved from the primary account to the duplicate account."""


def generate_multi_network(
    output_directory: str | os.PathLike[str],
    user_count: int = 1000,
    seed: int = 0,
    *,
    network_names: tuple[str, ...] = ("forum", "microblog", "photos"),
    duplicate_fraction: float = 0.05,
    anchor_fraction: float = 0.3,
    relations_per_user: float = 10,
) -> Path:
    """Write a data directory with `user_count` people in each network, and return its path.

    In each network, `duplicate_fraction` of the people have two accounts. Of the people with multiple accounts,
    `anchor_fraction` are written to anchors.parquet, and the others to truth.parquet.
    """
    root, rng, relation_count = (
        Path(output_directory),
        np.random.default_rng(seed),
        round(user_count * relations_per_user),
    )
    people = generate_people(rng, round(user_count / MEMBERSHIP_FRACTION))
    latent_edges = generate_latent_graph(
        rng, people.community, round(relation_count / OBSERVED_EDGE_FRACTION / MEMBERSHIP_FRACTION**2)
    )
    person_index_parts, networks, account_ids = [], [], []
    for name in network_names:
        primary_people = rng.permutation(len(people))[:user_count]
        duplicate_people = primary_people[: round(user_count * duplicate_fraction)]
        ids, pseudonymous_masks = (
            generate_ids(rng, "u", user_count + len(duplicate_people)),
            rng.random((2, len(people))) < PSEUDONYMOUS_FRACTION,
        )
        profiles = [
            generate_profiles(rng, people, is_pseudonymous, choose_handles(rng, people, is_pseudonymous), people.handle)
            for is_pseudonymous in pseudonymous_masks
        ]
        columns = {
            column: np.concatenate([profiles[0][column][primary_people], profiles[1][column][duplicate_people]])
            for column in profiles[0]
        }
        order = rng.permutation(len(ids))
        write_string_table(
            root / "networks" / name / "profiles.parquet",
            {"id": ids.take(order)} | {column: values[order] for column, values in columns.items()},
        )
        account_indices = np.full(len(people), -1, np.int32)
        account_indices[primary_people] = np.arange(user_count)
        activity = rng.lognormal(0, 0.6, len(people)) * np.where(pseudonymous_masks[0], 0.12, 1)
        edges = sample_observed_edges(rng, latent_edges, account_indices, activity, relation_count)
        src, dst = edges + user_count * (
            (edges < len(duplicate_people)) & (rng.random(edges.shape) < DUPLICATE_EDGE_FRACTION)
        )
        write_string_table(
            root / "networks" / name / "relations.parquet",
            {"src": ids.take(src), "dst": ids.take(dst)} if len(src) else None,
        )
        person_index_parts += [primary_people, duplicate_people]
        networks += [name] * len(ids)
        account_ids.append(ids)

    person_indices, person_ids = np.concatenate(person_index_parts), generate_ids(rng, "p", len(people))
    table = pa.table(
        {"person_id": person_ids.take(person_indices), "network": networks, "account_id": pa.concat_arrays(account_ids)}
    )
    has_multiple_accounts, is_anchor = (
        np.bincount(person_indices)[person_indices] > 1,
        (rng.random(len(people)) < anchor_fraction)[person_indices],
    )
    for name, rows in (
        ("anchors", table.filter(has_multiple_accounts & is_anchor)),
        ("truth", table.filter(has_multiple_accounts & ~is_anchor)),
    ):
        write_string_table(
            root / f"{name}.parquet", dict(zip(rows.column_names, rows.columns, strict=True)) if len(rows) else None
        )
    return root
