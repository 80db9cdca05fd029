"""Read the account embeddings that a run's encoder produced."""

import os

import numpy as np
import pyarrow as pa

from jarua.runtime import array_io
from jarua.runtime.plan import Step
from jarua.runtime.run_directory import open_run
from jarua.schemas.tables import PAIR_ENDS


def read_embeddings_table(run_dir: str | os.PathLike[str]) -> pa.Table | None:
    """Return network, id and vector for each non-zero embedding, or None if no encoder was trained."""
    run = open_run(run_dir)
    # The match step stores the mean over its folds' encoders. The papers' methods have only the last train step.
    steps = run.get_stage_output("match", run.last_round), run.find_step_output(Step("train", run.last_round))
    if not (directories := [step.directory for step in steps if step and (step.directory / "embeddings").exists()]):
        return None
    embeddings, index_ranges = array_io.read_embeddings(directories[0]), array_io.get_index_ranges(run)[0]
    network = pa.array(np.repeat(PAIR_ENDS, list(map(len, index_ranges))))
    table = pa.table(
        {"network": network, "id": array_io.read_published_ids(run), "vector": array_io.to_vector_column(embeddings)}
    )
    return table.filter(embeddings.any(1))
