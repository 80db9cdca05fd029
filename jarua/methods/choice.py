"""The one place where a run's method and encoder are chosen. The stages call them through these protocols."""

from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

from jarua.methods.shared import Builder, Start, Trained
from jarua.runtime.task import Task
from jarua.schemas.summaries import MatchSummary

if TYPE_CHECKING:
    import torch

    from jarua.ml.encoders.base import EmbeddingLookup, Encoder


class Method(Protocol):
    """A way to get from anchors and embeddings to pairs."""

    def start(self, task: Task) -> Start:
        """In prepare: the pairs that the first round learns from."""

    def embed(self, encoder: Encoder, lookup: EmbeddingLookup) -> torch.Tensor:
        """In train: every user's embedding, in the form that the method compares."""

    def keep(self, task: Task, trained: Trained) -> float:
        """In train: write what `match` needs of one fold's encoder. Gives its held-out mean reciprocal rank."""

    def match(self, task: Task) -> MatchSummary:
        """Write this round's `pairs` and, once they have settled, the `candidates`."""


class EncoderKind(Protocol):
    """What it needs of the stages before prepare is in `jarua.runtime.plan.ENCODER_REQUIREMENTS`."""

    def prepare(self, task: Task) -> None:
        """Write the inputs that all rounds share."""

    def builder(self, task: Task, device: torch.device) -> Builder:
        """Read the inputs that all folds share."""


# Each is a module of this package. It is imported once it is chosen, as all but the matcher load torch.
_METHODS = {"matcher": "matcher", "mutual": "mutual"}
_ENCODERS = {"auto": "jarua_encoder", "jarua": "jarua_encoder", "mguil": "mguil_encoder"}


def method_of(task: Task) -> Method:
    name = "pooled" if task.run.plan.pooled else _METHODS[task.settings.bootstrap.method]
    return cast(Method, import_module(f"jarua.methods.{name}"))


def encoder_of(task: Task) -> EncoderKind | None:
    """None if the run trains none."""
    name = _ENCODERS.get(task.run.plan.trained_encoder)
    return cast(EncoderKind, import_module(f"jarua.methods.{name}")) if name else None
