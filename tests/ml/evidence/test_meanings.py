"""These need the extra `multilingual`, and download its model."""

import pyarrow as pa
import pytest

from jarua.errors import Refusal
from jarua.ml.evidence.meanings import embed_texts
from jarua.runtime.plan import Step
from jarua.runtime.task import execute_step
from tests.runs import begin_job_run

pytestmark = pytest.mark.slow
MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def test_a_translation_is_nearer_than_another_text_and_rows_keep_their_order():
    vectors = embed_texts(MODEL, pa.chunked_array([["河流", "a university"], ["a river", "大学", "河流"]]))

    assert (vectors[[0, 3, 4]] @ vectors[[1, 2]].T).argmax(1).tolist() == [1, 0, 1]
    assert vectors[0].tolist() == vectors[4].tolist()


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(Refusal, match="could not be loaded"):
        embed_texts(str(tmp_path), pa.chunked_array([["a river"]]))


def test_prepare_embeds_texts_on_a_machine_that_lacks_the_training_device(tiny_job, finished_run_copy):
    run = begin_job_run(
        tiny_job, finished_run_copy, overrides=[f"matcher.text_model={MODEL}", "training.device=cuda:99"]
    )

    prepared = execute_step(run, Step("prepare"), None, print)

    assert (prepared.directory / "meanings").read_table().num_rows == run.get_stage_output("clean").summary["counts"][
        "texts"
    ]
