"""The describe stage: compute token levels and counts, graph statistics, meta-paths and word vectors."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from jarua.engine.frames import Frame
from jarua.errors import Refusal
from jarua.methods.bags import write_bags
from jarua.pipelines import meta_paths, statistics
from jarua.runtime.plan import ENCODER_REQUIREMENTS
from jarua.runtime.task import Task
from jarua.schemas import tables
from jarua.schemas.summaries import (
    AttributeSummary,
    CleanSummary,
    DescribeSummary,
    NetworkStatistics,
    PathsSummary,
    get_user_counts,
)
from jarua.schemas.tables import NetworkName

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_INPUT_SCHEMAS = {
    "users": tables.USERS,
    "texts": tables.TEXTS,
    "relations": tables.RELATIONS,
    "nodes": tables.NODES,
    "links": tables.RELATIONS,
}
_OUTPUT_SCHEMAS = {"paths": tables.PATHS, "word_vectors": tables.WORD_VECTORS}

type TableReader = Callable[[str], Frame]


def run(task: Task) -> DescribeSummary:
    """Write the tables `tokens`, `paths` and `word_vectors`, and compute each network's statistics."""
    clean_output, requirements = task.run.get_stage_output("clean"), task.run.plan.encoder_requirements
    _validate_text_levels(task, clean_output.summary["attributes"])
    with task.engines.open_table_engine() as engine:

        def read_table(name: str) -> Frame:
            return engine.read_parquet(clean_output.directory / name, _INPUT_SCHEMAS[name])

        queries: list[Callable[[], Any]] = [
            partial(_write_meta_paths, task, read_table, clean_output.summary),  # first, because it may raise Refusal
            partial(write_bags, task, engine),
            partial(_compute_statistics, task, read_table, clean_output.summary),
        ]
        paths_summary, bags_summary, network_statistics = engine.run_concurrently(*queries)
    if requirements.needs_word_vectors:
        _write_word_vectors(task)  # not concurrent, because it temporarily changes the context's parallelism
    for name, schema in _OUTPUT_SCHEMAS.items():
        if not (task.output_directory / name).exists():
            (task.output_directory / name).write_table(schema.empty_table())
    return bags_summary | paths_summary | {"statistics": network_statistics, "engine": engine.name}


def _validate_text_levels(task: Task, attributes: list[AttributeSummary]) -> None:
    """Raise `Refusal` if a key of the setting `text.levels` is not a text attribute."""
    text_attributes = [attribute["name"] for attribute in attributes if attribute["kind"] == "text"]
    if unknown_names := sorted(task.settings.text.levels.keys() - text_attributes):
        raise Refusal(
            f"The setting text.levels names {', '.join(unknown_names)}, but no text attribute has that name. "
            f"Use the names that exist: {', '.join(text_attributes) or 'none'}."
        )


def _write_meta_paths(task: Task, read_table: TableReader, clean_summary: CleanSummary) -> PathsSummary:
    """Write the table `paths`. Return the meta-paths, and the count of lists that each limit truncated."""
    settings = task.settings.paths
    hub_counts = {}
    if clean_summary["counts"]["links"]:
        task.progress(0, "meta-paths")
        typed_links = meta_paths.build_typed_links(read_table("users"), read_table("nodes"), read_table("links"))
        hub_counts = meta_paths.count_hubs_by_hop(typed_links, settings.max_fan_out)
    if settings.meta_paths is None:
        end_types = (
            meta_paths.find_shared_node_types(typed_links)
            if hub_counts and ENCODER_REQUIREMENTS[task.settings.encoder].needs_short_paths
            else ()
        )
        paths = meta_paths.derive_meta_paths(hub_counts, end_types)
    else:
        unlinked_checkin_paths = [
            path for path, end_type in meta_paths.CHECKIN_PATHS.items() if ("post", end_type) not in hub_counts
        ]
        requested_paths = [
            path
            for path in settings.meta_paths
            if not (clean_summary["counts"]["visits"] and path in unlinked_checkin_paths)
        ]
        paths = meta_paths.parse_meta_paths(
            requested_paths, set().union(*clean_summary["node_types"].values()), hub_counts
        )
    truncation_counts = {
        "max_nodes": 0,
        "max_fan_out": sum(hub_counts[hop] for hop in meta_paths.get_subsequent_hops(paths)),
    }
    if paths:
        reached_nodes, truncation_counts["max_nodes"] = meta_paths.expand_meta_paths(
            typed_links, paths, settings.max_nodes, settings.max_fan_out, task.settings.seed
        )
        reached_nodes.write_parquet(task.output_directory / "paths", tables.PATHS)
    return {"meta_paths": ["-".join(path) for path in paths], "paths_cut": truncation_counts}


def _compute_statistics(
    task: Task, read_table: TableReader, clean_summary: CleanSummary
) -> dict[NetworkName, NetworkStatistics]:
    """Return each network's degree statistics, and its clustering coefficient if the `clustering` setting is true."""
    user_counts = get_user_counts(clean_summary)
    if not clean_summary["counts"]["relations"]:
        return {
            network: statistics.summarize_degree_histogram(user_count, {})
            for network, user_count in user_counts.items()
        }
    task.progress(0, "graph statistics")
    if not task.settings.clustering:
        return statistics.compute_network_statistics(read_table("relations"), user_counts)
    from jarua.pipelines.graph.clustering import compute_clustering_coefficients

    compute_clustering = partial(
        compute_clustering_coefficients, _read_spark_table(task, "relations"), user_counts, task.settings.seed
    )
    return statistics.compute_network_statistics(read_table("relations"), user_counts, compute_clustering)


def _write_word_vectors(task: Task) -> None:
    """Train Word2Vec on the users' and nodes' text, and write their mean vectors. Write nothing if there is no text."""
    from jarua.engine.spark import write_parquet
    from jarua.pipelines.word_vectors import build_sentences, compute_mean_word_vectors

    task.progress(0.5, "Word2Vec")
    sentences = build_sentences(_read_spark_table(task, "texts"), _read_spark_table(task, "nodes"))
    if not sentences.isEmpty():
        vectors = compute_mean_word_vectors(sentences, task.settings.mguil.word_dimensions, task.settings.seed)
        write_parquet(vectors, task.output_directory / "word_vectors")


def _read_spark_table(task: Task, name: str) -> DataFrame:
    """Read clean's table `name` in Spark, for GraphFrames or Word2Vec, which need a JVM under either engine."""
    from jarua.engine.spark import read_parquet

    return read_parquet(
        task.engines.get_spark_session(), task.run.get_stage_output("clean").directory / name, _INPUT_SCHEMAS[name]
    )
