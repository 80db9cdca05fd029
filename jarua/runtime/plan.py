"""Defines the stages, the steps of a run and their cache keys, for the local runner, spark-submit and Airflow."""

from collections.abc import Collection
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from pydantic_core import to_jsonable_python

from jarua.config.inputs import Inputs
from jarua.config.settings import Section, Settings
from jarua.storage.digests import hash_json


class Stage(NamedTuple):
    """The engine that a stage runs on, and the settings that it depends on."""

    engine: Literal["python", "spark", "torch"]
    settings: tuple[str, ...] = ()
    """The settings that this stage is the first to read. A step receives these and those of the preceding steps, all
    of which are in its cache key. Reading any other setting raises AttributeError."""


STAGES = {
    "ingest": Stage("python"),
    "clean": Stage("spark"),
    "describe": Stage("spark", ("seed", "encoder", "clustering", "text", "paths", "mguil.word_dimensions")),
    "prepare": Stage("python", ("jarua", "bootstrap", "matcher", "comparisons")),
    "extend": Stage("spark"),
    "train": Stage("torch", ("mguil", "training")),
    "match": Stage("python"),
    "resolve": Stage("python", ("output.min_probability", "output.target_precision")),
    "publish": Stage("python", ("output",)),
}
SETUP_STAGES = ("ingest", "clean", "describe", "prepare")
ROUND_STAGES = ("extend", "train", "match")
FINAL_STAGES = ("resolve", "publish")


class EncoderRequirements(NamedTuple):
    """The stages that an encoder needs in each round, and the inputs that they must compute for it."""

    round_stages: tuple[str, ...]
    first_round: int = 0
    """The first round that trains the encoder; preceding rounds run only the match stage. If it is above 0, this round
    computes the encoder's inputs instead of the describe and prepare stages."""
    needs_bags: bool = False
    needs_word_vectors: bool = False
    needs_short_paths: bool = False
    """Whether meta-paths stop at nodes that several accounts link to. In an encoder that averages all reachable nodes,
    the other links of such a node (a location, for example) would outweigh the account's direct neighbours."""


ENCODER_REQUIREMENTS = {
    "auto": EncoderRequirements(ROUND_STAGES, first_round=1, needs_bags=True),
    "jarua": EncoderRequirements(ROUND_STAGES, needs_bags=True),
    "mguil": EncoderRequirements(("train", "match"), needs_word_vectors=True, needs_short_paths=True),
    "none": EncoderRequirements(("match",)),
}


class Step(NamedTuple):
    """One execution of a stage. Rounds start at 0; the steps of `FINAL_STAGES` have the index of the last round."""

    stage: str
    round: int = 0

    def __str__(self) -> str:
        return f"{self.stage}-{self.round}" if self.stage in ROUND_STAGES else self.stage


class PreviousRunReference(Section):
    """The run that an update starts from. The plan stores it because the update may overwrite that run's manifest."""

    named: str
    """The URI that the user provided. It may be a published copy of the run."""
    place: str
    """The URI of its run directory."""
    model_key: str
    """The cache key of its last match step. Empty if only its results are used, as with a different opt-out list."""
    results_key: str
    """The cache key of its publish step."""
    manifest: dict[str, Any]
    """The subset of its manifest that is needed to locate its steps."""


class Plan(Section):
    """Everything that determines a run's result, fixed when the run begins."""

    inputs: Inputs
    settings: Settings
    fingerprints: dict[str, str]
    """A digest of each input file's content."""
    input_key: str
    """A digest of the input files' contents and read options, but not of their paths."""
    code_version: str
    pooled: bool = False
    """Whether this is a multi-network run, which matches the accounts of all networks in one index."""
    own_code: tuple[str, ...] = ()
    """A digest of the source code of each custom function in the setting `comparisons`."""
    opt_out_key: str = ""
    """A digest of the opt-out list that was applied to all of the run's training data. Empty if the list is empty."""
    previous: PreviousRunReference | None = None

    @property
    def trained_encoder(self) -> str:
        """The encoder that this run trains.

        It is "none" in a multi-network run, and in an update with the method "matcher", which reuses the previous run's
        embeddings.
        """
        is_update = self.previous and self.previous.model_key and self.settings.bootstrap.method == "matcher"
        return "none" if is_update or self.pooled else self.settings.encoder

    @property
    def encoder_requirements(self) -> EncoderRequirements:
        return ENCODER_REQUIREMENTS[self.trained_encoder]

    def get_round_stages(self, round: int) -> tuple[str, ...]:
        """Return the names of the stages that run in `round`, in order."""
        return self.encoder_requirements.round_stages if round >= self.encoder_requirements.first_round else ("match",)

    def has_train_step(self, round: int) -> bool:
        return "train" in self.get_round_stages(round)

    @property
    def token_counts_step(self) -> Step | None:
        """The step that computes the bags of tokens for the JARUA encoder, or None if the encoder needs none."""
        first_round = self.encoder_requirements.first_round
        return (
            (Step("extend", first_round) if first_round else Step("describe"))
            if self.encoder_requirements.needs_bags
            else None
        )

    @property
    def encoder_inputs_step(self) -> Step:
        """The step that computes the encoder inputs that are common to all rounds."""
        return Step("train", first_round) if (first_round := self.encoder_requirements.first_round) else Step("prepare")

    def list_steps(self, last_round: int) -> list[Step]:
        """Return all steps of a run that ends with `last_round`, in execution order."""
        round_steps = [
            Step(stage, round_index)
            for round_index in range(last_round + 1)
            for stage in self.get_round_stages(round_index)
        ]
        return [*map(Step, SETUP_STAGES), *round_steps, *(Step(stage, last_round) for stage in FINAL_STAGES)]

    def list_steps_through(self, step: Step) -> list[Step]:
        """Return all steps up to and including `step`, or an empty list if the run has no such step."""
        steps = list(map(Step, SETUP_STAGES)) if step.stage in SETUP_STAGES else self.list_steps(step.round)
        return steps[: steps.index(step) + 1] if step in steps else []

    def compute_step_key(self, step: Step) -> str:
        """Return the cache key of `step`: a digest of the code, inputs, settings and previous run it depends on."""
        settings = {
            name: to_jsonable_python(attrgetter(name)(self.settings)) for name in self._list_step_settings(step)
        }
        dependencies: list[Any] = [list(map(str, self.list_steps_through(step))), settings]
        if settings.get("comparisons"):
            dependencies.append(self.own_code)
        if model_key := self._get_previous_model_key(step):
            dependencies.append(["from", model_key])
        if self.previous and step.stage in FINAL_STAGES:
            dependencies.append(["changes since", self.previous.results_key])
        return hash_json([self.code_version, self.input_key, dependencies])

    def restrict_to_step(self, step: Step) -> Plan:
        """Return a copy with only the settings in the cache key of `step`, so that the step cannot read others."""
        return self.model_copy(update={"settings": _select_fields(self.settings, self._list_step_settings(step))})

    def _list_step_settings(self, step: Step) -> list[str]:
        """Return the dotted names of the settings in the cache key of `step`."""
        names = [
            name for preceding_step in self.list_steps_through(step) for name in STAGES[preceding_step.stage].settings
        ]
        # In an update, the method decides whether an encoder is trained, and so what the describe stage writes.
        return [*names, "bootstrap.method"] if self._get_previous_model_key(step) else names

    def _get_previous_model_key(self, step: Step) -> str:
        """Return the previous run's `model_key` for the describe step and all later steps, and otherwise ""."""
        return self.previous.model_key if self.previous and Step("describe") in self.list_steps_through(step) else ""


def _select_fields[S: Section](section: S, names: Collection[str]) -> S:
    """Return a copy of `section` with only the fields in `names`. A dotted name selects a nested field."""
    subset = section.model_copy()
    for field in set(type(section).model_fields) - set(names):
        value = vars(subset).pop(field)
        if nested_names := [name.removeprefix(f"{field}.") for name in names if name.startswith(f"{field}.")]:
            vars(subset)[field] = _select_fields(value, nested_names)
    return subset
