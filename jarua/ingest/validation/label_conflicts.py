"""Detect contradictions among labelled pairs and clusters."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator

from jarua.config.inputs import MAX_ACCOUNTS_PER_PERSON, PairTable
from jarua.ingest.ids.labelled_pair import LabelledPair
from jarua.ingest.parsing.values import format_id_examples
from jarua.schemas.tables import NetworkName


def find_pair_conflicts(pairs: list[LabelledPair]) -> Iterator[str]:
    """Yield errors for source-target `pairs` that are labelled both match and non-match, or are not one-to-one."""
    files_by_match = {pair.ids: pair.file for pair in pairs if pair.is_match}
    if conflicts := sorted(
        {(pair.ids, pair.file) for pair in pairs if not pair.is_match and pair.ids in files_by_match}
    ):
        ids, file = conflicts[0]
        yield (
            f"{file}: {len(conflicts):,} pairs marked as different people are also marked as the same in "
            f"{files_by_match[ids]} "
            f"(first: {format_id_examples(list(ids))}). Remove each from one of the two."
        )
    for end_index, column in enumerate(PairTable.id_fields):
        partners = defaultdict(list)
        for ids in sorted(files_by_match):
            partners[ids[end_index]].append(ids)
        if violations := [group for group in partners.values() if len(group) > 1]:
            examples = (
                f"{format_id_examples([group[0][end_index]])} with "
                f"{format_id_examples([ids[1 - end_index] for ids in group])}"
                for group in violations[:10]
            )
            yield (
                f"{', '.join(sorted({files_by_match[ids] for group in violations for ids in group}))}: known pairs "
                "must be "
                f"one-to-one, but {len(violations):,} {column} values have several partners: {'; '.join(examples)}. "
                "Keep one pair for each, or mark the others as different in a review."
            )


def find_cluster_conflicts(
    pairs: list[LabelledPair], networks_with_duplicates: Collection[NetworkName]
) -> Iterator[str]:
    """Yield errors for contradictions in the clusters formed by the transitive closure of the matches in `pairs`.

    Only in `networks_with_duplicates` may a person have several accounts.
    """
    if not (matches := [pair for pair in pairs if pair.is_match]):
        return
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most jobs do not need it

    files, clusters = ", ".join(sorted({pair.file for pair in matches})), DisjointSet()
    for pair in matches:
        ends: tuple[Hashable, ...] = (pair.accounts[0], ("", pair.person_id, None)) if pair.person_id else pair.accounts
        for end in ends:
            clusters.add(end)
        clusters.merge(*ends)
    accounts, person_ids = (defaultdict[tuple[Hashable, NetworkName], list[str]](list) for _ in range(2))
    for end in sorted(clusters, key=str):
        (accounts if len(end) == 2 else person_ids)[clusters[end], end[0]].append(end[1])
    if merged_person_ids := [names for names in person_ids.values() if len(names) > 1]:
        yield (
            f"{files}: {len(merged_person_ids):,} times, different people have an account in common (first: "
            f"{format_id_examples(merged_person_ids[0])}). "
            "Give each account one person_id."
        )
    if duplicates := [
        (network_name, ids)
        for (_, network_name), ids in accounts.items()
        if len(ids) > 1 and network_name not in networks_with_duplicates
    ]:
        network_name, ids = duplicates[0]
        yield (
            f"{files}: {len(duplicates):,} known people have several accounts in one network (first: "
            f"{format_id_examples(ids)} in "
            f"{network_name}). Correct them, or set `duplicates: [{network_name}]` if a person may."
        )
    sizes = Counter(root for (root, _), ids in accounts.items() for _ in ids)
    for root in (root for root, size in sizes.items() if size > MAX_ACCOUNTS_PER_PERSON):
        yield (
            f"{files}: one known "
            f"person{f' ({format_id_examples(person_ids[root, ""])})' if person_ids[root, ''] else ''} has "
            f"{sizes[root]:,} accounts, and the limit is {MAX_ACCOUNTS_PER_PERSON:,}. Remove the rows of a placeholder."
        )
    non_matches = (pair for pair in pairs if not pair.is_match and all(end in clusters for end in pair.accounts))
    if conflicts := [pair for pair in non_matches if clusters.connected(*pair.accounts)]:
        yield (
            f"{conflicts[0].file}: {len(conflicts):,} pairs marked as different people are one person in {files} "
            f"(first: {format_id_examples([':'.join(end) for end in conflicts[0].accounts])}). Remove each from one "
            "of the two."
        )
