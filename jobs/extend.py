"""The extend stage: add to each network the relations that the other has between this round's trusted pairs."""

from jarua.methods.bags import write_bags
from jarua.runtime.task import Task
from jarua.schemas import tables
from jarua.schemas.summaries import ExtendSummary


def run(task: Task) -> ExtendSummary:
    """Write the table `added`, and the token counts if the plan assigns them to this step."""
    clean_output, added_path = task.run.get_stage_output("clean"), task.output_directory / "added"
    if clean_output.summary["counts"]["relations"]:
        from jarua.engine.spark import read_parquet, write_parquet
        from jarua.pipelines.graph.extension import find_added_relations

        spark = task.engines.get_spark_session()  # GraphFrames needs a JVM under either engine
        trusted_pairs = read_parquet(spark, task.get_round_input().directory / "pairs", tables.PAIRS).where("trusted")
        write_parquet(
            find_added_relations(
                read_parquet(spark, clean_output.directory / "relations", tables.RELATIONS), trusted_pairs
            ),
            added_path,
        )
    else:
        added_path.write_table(tables.ADDED_RELATIONS.empty_table())
    summary = ExtendSummary(added=added_path.read_table(columns=[]).num_rows)
    if task.step == task.run.plan.token_counts_step:
        with task.engines.open_table_engine() as engine:
            bags_summary = write_bags(task, engine)
        summary["attributes"], summary["vocabulary"] = bags_summary["attributes"], bags_summary["vocabulary"]
    return summary
