"""Tests of the describe and extend stages, on the output of ingest and clean for real files."""

import pandas as pd
import pyarrow as pa
import pytest

from jarua.errors import Refusal
from jarua.ingest.job.loader import load_job
from jarua.runtime.lifecycle import plan_job
from jarua.runtime.plan import Step
from jarua.runtime.run_directory import RunDirectory, StepOutput
from jarua.runtime.task import execute_step
from jarua.schemas import tables
from jarua.storage.location import Location
from jarua.synthetic.network_pair import generate_network_pair
from tests.frames import create_engine_manager

OUTPUT_SCHEMAS = {"tokens": tables.TOKENS, "paths": tables.PATHS, "word_vectors": tables.WORD_VECTORS}


def run_describe(engine_name, input_directory, *overrides):
    """Run up to describe, and return the run and that step's output. Equal input and engine reuse ingest and clean."""
    run_directory = input_directory.with_name(f"{input_directory.name}-{engine_name}")
    run = RunDirectory(
        Location.from_path(run_directory), plan_job(load_job(input_directory, None, ["encoder=jarua", *overrides]))
    )
    with create_engine_manager(engine_name, run_directory) as engines:
        *_, output = (execute_step(run, Step(stage), engines, print) for stage in ("ingest", "clean", "describe"))
    assert output.summary["engine"] == engine_name
    assert all(
        (output.directory / name).read_table().schema.names == schema.names for name, schema in OUTPUT_SCHEMAS.items()
    )
    return run, output


def read_dataframe(output, name):
    return (output.directory / name).read_table().to_pandas()


def run_extend(engines, run, pairs):
    """Commit a prepare step whose soft matches are the tuples `pairs`, then run extend and return its output."""
    prepare_output = StepOutput(run.allocate_attempt_directory(Step("prepare")), {}, 0)
    columns = pd.DataFrame(pairs, columns=tables.PAIRS.names)
    (prepare_output.directory / "pairs").write_table(pa.Table.from_pandas(columns, tables.PAIRS))
    run.commit_step(Step("prepare"), prepare_output)
    return execute_step(run, Step("extend"), engines, print)


@pytest.fixture(scope="module")
def network_directory(tmp_path_factory):
    return generate_network_pair(tmp_path_factory.mktemp("networks"), 150, with_posts=True)


@pytest.fixture(scope="module")
def describe_result(engine_name, network_directory):
    return run_describe(engine_name, network_directory, "text.levels={bio: word, name: subword}", "paths.max_nodes=3")


@pytest.fixture(scope="module")
def minimal_input(tmp_path_factory):
    """An input directory with profiles only, whose names contain no word."""
    input_directory = tmp_path_factory.mktemp("bare")
    for network in tables.PAIR_ENDS:
        (input_directory / network).mkdir()
        pd.DataFrame({"id": ["a", "b"], "name": ["♣", "★"], "age": [1.5, 2]}).to_parquet(
            input_directory / network / "profiles.parquet"
        )
    return input_directory


def test_each_text_attribute_gets_a_level_unless_the_user_sets_one(describe_result):
    levels = {attribute["name"]: attribute["level"] for attribute in describe_result[1].summary["attributes"]}

    assert levels == {"handle": "subword", "name": "subword", "location": "word", "bio": "word", "url": "subword"}


def test_token_indices_are_contiguous_per_level(describe_result):
    _, output = describe_result
    tokens = read_dataframe(output, "tokens")

    expected_tokens = {level: set(range(size)) for level, size in output.summary["vocabulary"].items()}
    assert tokens.groupby("level")["token"].agg(set).to_dict() == expected_tokens
    assert set(tokens["user"]) == set(range(300))
    assert not tokens.duplicated(["user", "level", "token"]).any()
    assert read_dataframe(output, "word_vectors").empty


def test_meta_paths_follow_the_links_and_truncations_are_counted(describe_result, network_directory):
    _, output = describe_result
    authors = pd.concat(
        pd.read_parquet(network_directory / network / "links.parquet")["src"] for network in tables.PAIR_ENDS
    )
    post_counts = authors[authors.str.startswith("u")].value_counts()

    assert output.summary["meta_paths"] == ["user-post", "user-post-location"]
    assert output.summary["paths_cut"] == {"max_nodes": (post_counts > 3).sum(), "max_fan_out": 0}
    assert sorted(read_dataframe(output, "paths").query("hops == 1")["user"].value_counts()) == sorted(
        post_counts.clip(upper=3)
    )


def test_mguil_encoder_writes_word_vectors_instead_of_tokens(spark, engine_name, network_directory):
    run, output = run_describe(
        engine_name, network_directory, "encoder=mguil", "mguil.word_dimensions=6", "paths.meta_paths=[]"
    )
    vectors = read_dataframe(output, "word_vectors")

    assert sorted(vectors["node"]) == list(range(sum(run.get_stage_output("clean").summary["sizes"].values())))
    assert set(vectors["vector"].map(len)) == {6}
    assert read_dataframe(output, "tokens").empty and read_dataframe(output, "paths").empty


@pytest.mark.parametrize("overrides", [[], ["encoder=mguil"], ["encoder=none"], ["text.levels={name: word}"]])
def test_profiles_without_words_or_relations_give_empty_tables(spark, engine_name, minimal_input, overrides):
    _, output = run_describe(engine_name, minimal_input, *overrides)

    assert all(read_dataframe(output, name).empty for name in OUTPUT_SCHEMAS)
    assert output.summary["vocabulary"] == {"subword": 0, "word": 0}
    assert output.summary["statistics"]["target"]["users"] == 2


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("text.levels={nmae: word}", "text.levels names nmae.*exist: name"),
        ("text.levels={age: word}", "text.levels names age"),
        ("paths.meta_paths=[user-post]", 'unknown type "post".*exist: user'),
    ],
)
def test_setting_with_an_unknown_attribute_or_node_type_is_rejected(engine_name, minimal_input, override, message):
    with pytest.raises(Refusal, match=message):
        run_describe(engine_name, minimal_input, override)


def test_only_trusted_pairs_extend_the_relations(spark, engine_name, describe_result, tmp_path):
    run, _ = describe_result
    relations = set(read_dataframe(run.get_stage_output("clean"), "relations").itertuples(index=False, name=None))
    src, dst = min(relations)
    non_neighbour = next(user for user in range(151, 300) if (150, user) not in relations)
    pairs = [
        (0, src, 150, 1, True),
        (0, dst, non_neighbour, 1, True),
        (1, src, 150, 1, True),
        (1, dst, non_neighbour, 1, False),
    ]

    with create_engine_manager(engine_name, tmp_path) as engines:
        output = run_extend(engines, run, pairs)

    assert read_dataframe(output, "added").to_numpy().tolist() == [[0, 150, non_neighbour]]
    assert output.summary == {"added": 1}


def test_without_relations_extend_needs_no_spark(engine_name, minimal_input):
    output = run_extend(None, run_describe(engine_name, minimal_input)[0], [(0, 0, 2, 1, True)])

    assert (output.directory / "added").read_table() == tables.ADDED_RELATIONS.empty_table()


def test_clustering_coefficient_is_computed_only_when_enabled(spark, engine_name, network_directory, describe_result):
    _, output = run_describe(engine_name, network_directory, "encoder=none", "paths.meta_paths=[]", "clustering=true")

    assert describe_result[1].summary["statistics"]["source"]["clustering"] is None
    assert 0 < output.summary["statistics"]["source"]["clustering"] < 1


def test_numeric_attributes_produce_no_tokens(engine_name, minimal_input):
    assert run_describe(engine_name, minimal_input, "ignore=[name]")[1].summary["vocabulary"] == {
        "subword": 0,
        "word": 0,
    }


def test_both_engines_draw_the_same_samples_and_write_the_same_tables(spark, network_directory):
    limit_overrides = (
        "text.sample=20",
        "paths.max_nodes=2",
        "paths.max_fan_out=3",
        "paths.meta_paths=[user-post-location-post]",
    )

    (_, embedded_output), (_, spark_output) = (
        run_describe(name, network_directory, "seed=7", *limit_overrides) for name in ("embedded", "spark")
    )

    assert all(embedded_output.summary["paths_cut"].values())
    assert embedded_output.summary | {"engine": "spark"} == spark_output.summary
    for name in ("tokens", "paths"):
        assert (
            sorted(read_dataframe(embedded_output, name).to_numpy().tolist())
            == sorted(read_dataframe(spark_output, name).to_numpy().tolist())
            != []
        )
