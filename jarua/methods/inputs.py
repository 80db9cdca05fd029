"""The two networks as the matcher's evidence takes them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.config import udf
from jarua.config.inputs import normalize_column_name
from jarua.config.settings import CustomComparisonSettings
from jarua.errors import Refusal, format_suggestion
from jarua.ml.core.dataset import CustomComparison, Dataset
from jarua.ml.evidence.fields import respelt
from jarua.ml.evidence.meanings import embed_texts
from jarua.ml.evidence.screening import screened
from jarua.ml.evidence.visits import on_one_clock
from jarua.runtime import array_io, update
from jarua.runtime.task import Task
from jarua.schemas.results import Feature
from jarua.storage.location import Location


def networks_for(task: Task, prepared: Location) -> Dataset:
    networks, anchors = array_io.read_dataset(task.run), array_io.read_labelled_pairs(task.run, "anchors")
    if task.settings.matcher.text_model and networks.texts:
        networks = replace(networks, text_embeddings=_read_meanings(prepared, networks.users.stop))
    networks = replace(networks, custom_comparisons=[_own(task, *named) for named in task.settings.comparisons.items()])
    earlier = update.get_previous_match_output(task)
    used = {Feature(m["group"], m["name"]) for m in earlier.summary.get("measures", ())} if earlier else ()
    return screened(
        respelt(on_one_clock(networks, anchors)), anchors, array_io.get_resource_profile(task.run).attributes, used
    )


def _own(task: Task, name: str, comparison: CustomComparisonSettings) -> CustomComparison:
    shared = [
        a["name"]
        for a in task.run.get_stage_output("clean").summary["attributes"]
        if all(a["filled"].values()) or task.run.plan.pooled
    ]
    if (attribute := normalize_column_name(comparison.attribute)) not in shared:
        raise Refusal(
            f'comparisons.{name}: the two sides have no attribute "{attribute}" in common.'
            f"{format_suggestion(attribute, shared)} Choose from: {', '.join(shared[:40]) or 'none'}."
        )
    keys = udf.load_function(comparison.keys) if comparison.keys else None
    return CustomComparison(
        name, attribute, array_io.read_raw_attribute(task.run, attribute), udf.load_function(comparison.function), keys
    )


def write_meanings(task: Task, model: str) -> None:
    texts = (task.run.get_stage_output("clean").directory / "texts").read_table(["user", "attribute", "raw"])
    if len(texts):
        task.progress(0, "text model")
        vectors = embed_texts(model, texts["raw"])
        (task.output_directory / "meanings").write_table(
            texts.drop("raw").append_column("vector", array_io.to_vector_column(vectors))
        )


def _read_meanings(prepared: Location, users: int) -> dict[str, np.ndarray]:
    table: pa.Table = (prepared / "meanings").read_table()
    parts = {name: table.filter(pc.field("attribute") == name) for name in sorted(set(table["attribute"].to_pylist()))}
    return {
        name: array_io.scatter_rows(array_io.to_matrix(part["vector"]), part["user"], users)
        for name, part in parts.items()
    }
