"""The resolve stage: cluster the probable pairs into people, and assign person ids that are stable across updates."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.threshold import threshold_for
from jarua.ml.people.identities import named
from jarua.ml.people.pool import pairs_within
from jarua.ml.people.resolving import belonging, resolve
from jarua.ml.people.steadiness import steadied
from jarua.runtime import array_io
from jarua.runtime.previous_results import PreviousResults
from jarua.runtime.task import Task
from jarua.schemas.results import ID_CHANGES, LINKS
from jarua.schemas.summaries import ResolveSummary
from jarua.storage import row_groups

MIN_CANDIDATE_PROBABILITY = 0.001


def run(task: Task) -> ResolveSummary:
    """Cluster this round's candidates, and write the tables `people`, `id_changes` and `links`."""
    candidates_path, output_settings = (
        task.run.get_stage_output("match", task.step.round).directory / "candidates",
        task.settings.output,
    )
    candidates = row_groups.read_rows(
        candidates_path,
        [*LINKS.names[:-1], "chosen"],
        pc.field("chosen") | (pc.field("probability") > MIN_CANDIDATE_PROBABILITY),
    )
    source, target, probability, is_anchor, _, _, is_chosen = (column.to_numpy() for column in candidates.columns)
    pairs, accounts, previous_run = (
        Pairs(source, target),
        array_io.build_account_index(task.run),
        PreviousResults.from_task(task),
    )
    threshold = threshold_for(probability[is_chosen & ~is_anchor], output_settings)
    link_probability, may_link = np.nan_to_num(probability, nan=1), is_chosen
    if previous_run and previous_run.has_same_threshold(output_settings) and not np.isnan(probability).any():
        was_matched = pairs.isin(previous_run.read_matches())
        link_probability, may_link = (
            steadied(link_probability, was_matched, previous_run.read_probabilities(pairs)),
            is_chosen | was_matched,
        )
    person_indices = resolve(
        accounts, array_io.read_constraints(task.run), pairs.take(may_link), link_probability[may_link], threshold
    )

    membership_probability = belonging(person_indices, pairs, np.where(is_anchor, 1, np.nan_to_num(probability)))
    # Without a fitted model there are no probabilities.
    if "linear" not in task.run.get_stage_output("match", task.step.round).summary:
        membership_probability[~np.isin(np.arange(accounts.size), pairs.take(is_anchor))] = np.nan
    person_ids, id_changes = named(
        person_indices,
        previous_run.read_person_ids() if previous_run else np.full(accounts.size, ""),
        _derive_person_id_key(task),
    )
    people = {
        "person_id": pa.array(person_ids, pa.string()),
        "probability": pa.array(membership_probability, from_pandas=True),
    }
    (task.output_directory / "people").write_table(pa.table(people))
    (task.output_directory / "id_changes").write_table(
        pa.Table.from_pylist([dict(zip(ID_CHANGES.names, row, strict=True)) for row in id_changes], ID_CHANGES)
    )

    is_published, intra_person_pairs = person_indices[source] == person_indices[target], pairs_within(person_indices)
    candidate_links = candidates.append_column("published", pa.array(is_published)).filter(is_chosen | is_published)
    transitive_pairs = intra_person_pairs.take(~intra_person_pairs.isin(pairs))
    transitive_links = array_io.build_pairs_table(
        transitive_pairs,
        probability=membership_probability[transitive_pairs.source] * membership_probability[transitive_pairs.target],
        anchor=False,
        suspect=False,
        round=1,
        published=True,
    )
    links = pa.concat_tables(part.select(LINKS.names).cast(LINKS) for part in (candidate_links, transitive_links))
    (task.output_directory / "links").write_table(links.sort_by([("source", "ascending"), ("target", "ascending")]))
    return ResolveSummary(threshold=threshold, people=int((person_indices == np.arange(accounts.size)).sum()))


def _derive_person_id_key(task: Task) -> bytes:
    """Return the key for new person ids: a SHA-256 digest of the previous run's key and all account ids.

    A reader who has only a person id cannot derive this key.
    """
    previous = task.run.plan.previous
    text = "\n".join([previous.results_key if previous else "", *array_io.read_qualified_ids(task.run).to_pylist()])
    return hashlib.sha256(text.encode()).digest()
