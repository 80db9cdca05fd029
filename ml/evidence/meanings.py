"""What text attributes mean, as vectors of a pretrained multilingual model."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jarua.errors import Refusal
from jarua.ml.core.vectors import normalize_rows
from jarua.ml.evidence.comparison import Comparison, Material, Part, inner_product
from jarua.schemas.results import Feature


def parts(material: Material) -> list[Part]:
    return [partial(_of_attribute, material.friends, *named) for named in material.networks.text_embeddings.items()]


def _of_attribute(friends: sp.csr_array, name: str, meanings: np.ndarray) -> Iterator[Comparison]:
    rows = normalize_rows(np.nan_to_num(meanings - np.nanmean(meanings, axis=0)))
    yield inner_product(Feature(name, "meaning"), rows, own=True)
    yield inner_product(Feature(name, "friends' meaning"), normalize_rows(friends @ rows))


def embed_texts(model: str, texts: pa.ChunkedArray) -> np.ndarray:
    """On this machine's first usable CUDA device, or its CPU. `training.device` is about the machine that trains."""
    from jarua.ml.core.cuda import list_usable_cuda_devices  # with torch, which a run without a text model may not need

    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise Refusal(
            "The setting matcher.text_model needs sentence-transformers. Install jarua's extra `multilingual`."
        ) from None
    try:
        encoder = SentenceTransformer(model, device=str(next(iter(list_usable_cuda_devices()), "cpu")))
    except (OSError, ValueError) as error:
        raise Refusal(
            f'matcher.text_model: "{model}" could not be loaded ({type(error).__name__}). Name a model on '
            "huggingface.co that this machine can reach, or a folder that holds one."
        ) from None
    distinct = pc.unique(texts).sort()
    vectors = encoder.encode(distinct.to_pylist(), batch_size=128, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors)[pc.index_in(texts, distinct).to_numpy()]
