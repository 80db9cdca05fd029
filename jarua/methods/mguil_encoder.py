"""MGUIL's encoder in the stages: word vectors and meta-paths from describe, and the relations as they are."""

import numpy as np
import scipy.sparse as sp
import torch

from jarua.methods.shared import Builder
from jarua.ml.encoders.features import add_checkin_nodes, has_input, initialize_node_vectors
from jarua.ml.encoders.mguil import Mguil
from jarua.ml.evidence.visits import on_one_clock
from jarua.pipelines.meta_paths import CHECKIN_PATHS
from jarua.runtime import array_io
from jarua.runtime.task import Task


def prepare(task: Task) -> None:
    """Describe has written all that it needs."""


def builder(task: Task, device: torch.device) -> Builder:
    settings, described, networks = (
        task.settings.mguil,
        task.run.get_stage_output("describe").directory,
        array_io.read_dataset(task.run),
    )
    users, nodes = networks.users.stop, networks.nodes.stop
    words, reach = (described / "word_vectors").read_table(), (described / "paths").read_table()
    rows = array_io.to_matrix(words["vector"]) if len(words) else np.empty((0, settings.word_dimensions), np.float32)
    vectors = array_io.scatter_rows(rows, words["node"], nodes)
    ends = reach["user"].to_numpy(), reach["node"].to_numpy()
    paths = sp.csr_array((np.ones(len(reach), bool), ends), (users, nodes))
    starts, padded = initialize_node_vectors(vectors, paths, networks, task.settings.seed)
    if visits := on_one_clock(networks, array_io.read_labelled_pairs(task.run, "anchors")).checkins:
        chosen = task.settings.paths.meta_paths or CHECKIN_PATHS
        kinds = [kind for path, kind in CHECKIN_PATHS.items() if path in chosen]
        starts, reached = add_checkin_nodes(
            starts, padded, visits, kinds, task.settings.paths.max_nodes, task.settings.seed
        )
        paths, padded = sp.hstack([paths, reached[:, padded.shape[1] :]], format="csr"), reached
    relations = networks.relations[:users, :users].astype(bool)
    known = has_input([~np.isnan(vectors[:, :1])], [paths, relations], users)
    return lambda fold: (Mguil(torch.from_numpy(starts), padded, relations, settings, device), known)
