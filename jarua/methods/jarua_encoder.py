"""JARUA's encoder in the stages: its attribute blocks, and each fold's extended relations."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp
import torch

from jarua.errors import Refusal
from jarua.methods.shared import Builder
from jarua.ml.core import tfidf
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.sparse import compute_degrees
from jarua.ml.encoders.base import Encoder
from jarua.ml.encoders.features import add_missing_indicators, build_attribute_inputs
from jarua.ml.encoders.jarua import Jarua
from jarua.runtime import array_io
from jarua.runtime.task import Task


def prepare(task: Task) -> None:
    task.progress(0, "truncated SVD")
    settings, networks = task.settings.jarua, array_io.read_dataset(task.run)
    blocks = []
    if settings.attributes != "none":
        counted = _granular_bags(task, networks) if settings.attributes == "granular" else _tfidf_bags(networks)
        blocks = list(build_attribute_inputs(counted, networks, settings.dimensions, task.settings.seed))
    if not blocks and not settings.structure:
        raise Refusal("jarua.structure is off, and the profiles have no attribute to use. Choose another preset.")
    columns = {str(number): array_io.to_vector_column(block) for number, block in enumerate(blocks)}
    (task.output_directory / "features").write_table(pa.table({"user": np.arange(networks.users.stop), **columns}))


def builder(task: Task, device: torch.device) -> Builder:
    run, settings, users = task.run, task.settings.jarua, array_io.get_index_ranges(task.run)[0]
    relations = array_io.read_edges(run.get_stage_output("clean").directory / "relations", users.stop).astype(bool)
    prepared = (
        task.output_directory
        if task.step == run.plan.encoder_inputs_step
        else run.get_step_output(run.plan.encoder_inputs_step).directory
    )
    place, inputs, present = prepared / "features", [], []
    dtype = torch.bfloat16 if array_io.get_resource_profile(run).cramped else torch.float32
    for name in pq.read_schema(place.path, filesystem=place.filesystem).names:
        if name != "user":
            block = array_io.to_matrix(place.read_table([name])[name])
            present.append(block.any(1))
            inputs.append(torch.from_numpy(add_missing_indicators(block, len(users.source))).to(dtype))
    (_, hidden_in) = array_io.read_pairs(run.get_stage_output("prepare").directory / "anchors", "hidden_in")
    # The parts are weighed on held-out anchors. The matcher has its own evidence for each attribute.
    as_in_paper = task.settings.bootstrap.method == "mutual" and task.settings.training.loss == "margin"
    in_parts = settings.balance and as_in_paper and (hidden_in >= 0).any()

    def build(fold: int) -> tuple[Encoder, np.ndarray]:
        added = run.get_stage_output("extend", task.step.round).directory / "added"
        graph = relations + array_io.read_edges(added, users.stop, [("fold", "=", fold)]).astype(bool)
        encoder = Jarua(inputs, graph if settings.structure else None, settings, device)
        has_part = [*present, compute_degrees(graph) > 0] if settings.structure else present
        if in_parts and has_part[1:]:
            encoder.split_into_components(has_part)
        return encoder, np.any(has_part, axis=0)

    return build


def _granular_bags(task: Task, networks: Dataset) -> list[sp.csr_array]:
    assert task.run.plan.token_counts_step
    described, found = task.run.get_step_output(task.run.plan.token_counts_step), []
    for level, size in sorted(described.summary["vocabulary"].items()):
        table = (described.directory / "tokens").read_table(["count", "user", "token"], [("level", "=", level)])
        count, user, token = (column.to_numpy() for column in table.columns)
        found.append(sp.csr_array((count, (user, token)), shape=(networks.users.stop, size)))
    return found


def _tfidf_bags(networks: Dataset) -> list[sp.csr_array]:
    counts = [tfidf.count_tokens(texts.words) for texts in networks.texts.values()]
    return [tfidf.compute_tfidf(sp.hstack(counts, format="csr"))] if counts else []
