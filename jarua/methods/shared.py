"""What the stages, the methods and the encoders hand to each other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from jarua.ml.core.pairs import Pairs
from jarua.runtime import array_io
from jarua.runtime.task import Task

if TYPE_CHECKING:
    from torch import Tensor

    from jarua.ml.encoders.base import Encoder


class Start(NamedTuple):
    anchors: Pairs
    """Sorted, and with the seeds."""
    hidden_in: np.ndarray
    """The fold that hides each anchor, or -1."""
    seeds: Pairs = Pairs.empty()
    seeded_from: str | None = None
    carried: Pairs = Pairs.empty()
    """An earlier run's pairs, which every fold trains on as well."""


type Builder = Callable[[int], tuple[Encoder, np.ndarray]]
"""Makes a fold's encoder, and says which users it knows anything about."""


class Trained(NamedTuple):
    fold: int
    encoder: Encoder
    rows: Tensor
    """What the method's `embed` gave."""
    known: np.ndarray
    """Which users the encoder knows anything about."""
    pairs: Pairs
    """Those that it was trained on."""
    held_out: Pairs


@contextmanager
def in_shards(task: Task) -> Iterator[None]:
    """The matcher shares out its work itself. BLAS's threads would fight with those, and round by their number."""
    in_files = (
        task.engines.use_out_of_core_execution(task.run.scratch_directory)
        if array_io.get_resource_profile(task.run).lean
        else nullcontext()
    )
    with threadpool_limits(1, "blas"), in_files:
        yield
