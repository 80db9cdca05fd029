"""People's ids, and how they pass from one run to the next."""

import hmac
from typing import NamedTuple

import numpy as np

ID_DIGITS = 20


class Named(NamedTuple):
    ids: np.ndarray
    """The id of each account's person."""
    changes: list[tuple[str, str, str]]
    """An earlier id; `merged` or `split`; and the id under which some of its accounts now are."""


def named(person: np.ndarray, earlier: np.ndarray, key: bytes) -> Named:
    """`earlier` is the id that each account had, or "". New ids are digests under `key`, which no other run has.

    The more accounts an earlier and a present person share, the sooner the one hands its id to the other. Of equals,
    the lower id goes first, and to the person with the first account.
    """
    had = np.flatnonzero(earlier != "")
    old_ids, old = np.unique(earlier[had], return_inverse=True)
    overlaps, shared = np.unique(old.astype(np.int64) << 32 | person[had], return_counts=True)
    in_turn = [
        (old_ids[both >> 32], both & 0xFFFFFFFF) for both in overlaps[np.argsort(-shared, kind="stable")].tolist()
    ]
    ids, handed_on = np.full(len(person), "", object), set()
    for old_id, heir in in_turn:
        if old_id not in handed_on and not ids[heir]:
            ids[heir] = old_id
            handed_on.add(old_id)
    for new in np.flatnonzero((person == np.arange(len(person))) & (ids == "")).tolist():
        ids[new] = "p" + hmac.digest(key, new.to_bytes(4), "sha256").hex()[:ID_DIGITS]
    moved = ((old_id, ids[heir]) for old_id, heir in in_turn if ids[heir] != old_id)
    return Named(ids[person], sorted((old, "split" if old in handed_on else "merged", new) for old, new in moved))
