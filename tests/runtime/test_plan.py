"""Tests the steps of a plan and their cache keys."""

from contextlib import suppress
from operator import attrgetter

import pytest

import jarua.jobs.ingest
from jarua.config.settings import Section, Settings
from jarua.runtime.plan import STAGES, Plan, PreviousRunReference, Step
from jarua.runtime.run_directory import RunDirectory
from jarua.runtime.task import execute_step
from jarua.storage.location import Location


def build_plan(settings=None, **overrides):
    fields = {"input_key": "input", "code_version": "code"} | overrides
    return Plan.model_construct(settings=Settings.model_validate(settings or {}), **fields)


def build_previous_reference(**overrides):
    return PreviousRunReference(
        **{"named": "a", "place": "a", "manifest": {}, "model_key": "model", "results_key": "results"} | overrides
    )


@pytest.mark.parametrize(
    ("before", "after", "first_changed_step"),
    [
        (build_plan(), build_plan(input_key="other"), "ingest"),
        (build_plan(), build_plan(code_version="other"), "ingest"),
        (build_plan(), build_plan({"seed": 1}), "describe"),
        (build_plan(), build_plan({"training": {"max_epochs": 3}}), "train-1"),
        (build_plan({"encoder": "jarua"}), build_plan({"encoder": "jarua", "training": {"max_epochs": 3}}), "train-0"),
        (build_plan(), build_plan({"output": {"min_probability": 0.9}}), "resolve"),
        (build_plan(), build_plan({"output": {"top_k": 3}}), "publish"),
        (build_plan(), build_plan(previous=build_previous_reference()), "describe"),
        (build_plan(), build_plan(previous=build_previous_reference(model_key="")), "resolve"),
        (
            build_plan(previous=build_previous_reference()),
            build_plan(previous=build_previous_reference(model_key="other")),
            "describe",
        ),
        (
            build_plan(previous=build_previous_reference()),
            build_plan(previous=build_previous_reference(results_key="other")),
            "resolve",
        ),
    ],
)
def test_a_change_invalidates_the_first_dependent_step_and_all_later_steps(before, after, first_changed_step):
    steps = [step for step in before.list_steps(1) if step in after.list_steps(1)]
    start = list(map(str, steps)).index(first_changed_step)
    assert [step for step in steps if before.compute_step_key(step) != after.compute_step_key(step)] == steps[start:]


def test_every_setting_except_engine_is_in_the_key_of_a_stage():
    assert set(Settings.model_fields) - {name for stage in STAGES.values() for name in stage.settings} == {"engine"}


def test_the_default_encoder_trains_from_the_second_round_unless_the_method_needs_it_in_the_first():
    assert list(map(str, build_plan().list_steps(1)[4:])) == [
        "match-0",
        "extend-1",
        "train-1",
        "match-1",
        "resolve",
        "publish",
    ]
    assert build_plan({"bootstrap": {"method": "mutual"}}).settings.encoder == "jarua"


def test_mguil_has_no_extend_step():
    assert [step.stage for step in build_plan({"encoder": "mguil"}).list_steps(0)[4:]] == [
        "train",
        "match",
        "resolve",
        "publish",
    ]


def test_the_describe_key_of_an_update_depends_on_whether_it_trains_an_encoder():
    mutual_plan = build_plan({"bootstrap": {"method": "mutual"}}, previous=build_previous_reference())
    assert build_plan(previous=build_previous_reference()).compute_step_key(
        Step("describe")
    ) != mutual_plan.compute_step_key(Step("describe"))


def iter_setting_names(section, prefix=""):
    """Yield the dotted name of each leaf setting in `section`."""
    for name, value in section:
        yield from iter_setting_names(value, f"{prefix}{name}.") if isinstance(value, Section) else [prefix + name]


def change_setting(section, name):
    """Return a copy of `section` with a different value for the dotted setting `name`."""
    field, _, nested_name = name.partition(".")
    new_value = {"encoder": "mguil", "method": "mutual"}.get(field, "other")
    return section.model_copy(
        update={field: change_setting(getattr(section, field), nested_name) if nested_name else new_value}
    )


@pytest.mark.parametrize(
    "full_plan",
    [
        build_plan(),
        build_plan({"encoder": "jarua"}),
        build_plan({"encoder": "none"}),
        build_plan(previous=build_previous_reference()),
    ],
)
def test_a_step_can_read_exactly_the_settings_that_change_its_key(full_plan):
    for step in full_plan.list_steps(1):
        restricted_plan, readable_names, key_names = full_plan.restrict_to_step(step), set(), set()
        for name in iter_setting_names(full_plan.settings):
            with suppress(AttributeError):
                assert attrgetter(name)(restricted_plan.settings) == attrgetter(name)(full_plan.settings)
                readable_names.add(name)
            if full_plan.model_copy(update={"settings": change_setting(full_plan.settings, name)}).compute_step_key(
                step
            ) != full_plan.compute_step_key(step):
                key_names.add(name)

        assert readable_names == key_names, step
        assert all(
            restricted_plan.compute_step_key(preceding_step) == full_plan.compute_step_key(preceding_step)
            for preceding_step in full_plan.list_steps_through(step)
        )


@pytest.mark.parametrize("attribute_path", ["settings.seed", "run.plan.settings.seed", "run.plan.trained_encoder"])
def test_a_stage_that_reads_a_setting_outside_its_key_fails(tmp_path, monkeypatch, attribute_path):
    monkeypatch.setattr(jarua.jobs.ingest, "run", attrgetter(attribute_path))
    with pytest.raises(AttributeError):
        execute_step(RunDirectory(Location.from_path(tmp_path), build_plan()), Step("ingest"), None, print)
