"""The bags of tokens that JARUA's encoder starts from, in whichever step the plan puts them."""

from jarua.engine.frames import Engine
from jarua.runtime.task import Task
from jarua.schemas import tables
from jarua.schemas.summaries import BagsSummary


def write_bags(task: Task, engine: Engine) -> BagsSummary:
    """Write `tokens` if this is their step, and return the attributes with their levels."""
    clean = task.run.get_stage_output("clean")
    attributes, counts = clean.summary["attributes"], clean.summary["counts"]
    if task.step != task.run.plan.token_counts_step or not counts["texts"]:
        (task.output_directory / "tokens").write_table(tables.TOKENS.empty_table())
        return BagsSummary(attributes=attributes, vocabulary={"subword": 0, "word": 0})
    from jarua.pipelines import bag_of_words, granularity  # with the word lists' libraries

    task.progress(0, "granularity")
    text, texts = task.settings.text, engine.read_parquet(clean.directory / "texts", tables.TEXTS)
    described = granularity.assign_levels(attributes, texts, text, task.settings.seed)
    task.progress(0.3, "bags of tokens")
    levels = {attribute["name"]: attribute["level"] for attribute in described if "level" in attribute}
    tokens, sizes = bag_of_words.build_token_bags(texts, levels, text, counts["users"])
    tokens.write_parquet(task.output_directory / "tokens", tables.TOKENS)
    return BagsSummary(attributes=described, vocabulary=sizes)
