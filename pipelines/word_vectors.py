"""Train Word2Vec on both networks' text, to initialize MGUIL's node vectors (its section 3.1)."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.feature import Word2Vec
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F


def build_sentences(texts: DataFrame, nodes: DataFrame) -> DataFrame:
    """Return (node, words) for each user and node that has words. A user's attributes are joined in name order."""
    values = F.array_sort(F.collect_list(F.struct("attribute", "words")))
    profiles = texts.groupBy(F.col("user").alias("node")).agg(F.flatten(values["words"]).alias("words"))
    return profiles.union(nodes.select("node", "words")).where(F.size("words") > 0)


def compute_mean_word_vectors(sentences: DataFrame, dimensions: int, seed: int) -> DataFrame:
    """Train Word2Vec on `sentences`, which must not be empty, and return each one's mean as (node, vector).

    No word is dropped for its low frequency, since a rare name is the most discriminative token.
    """
    spark = sentences.sparkSession
    estimator = Word2Vec(vectorSize=dimensions, minCount=1, numPartitions=1, seed=seed, inputCol="words")
    with _use_single_reducer(spark):
        model = estimator.fit(sentences.repartition(1).sortWithinPartitions("node"))
    word_table = (
        model.getVectors().withColumn("vector", vector_to_array(F.col("vector"), "float32")).toArrow().sort_by("word")
    )
    vectors = whiten_vectors(pc.list_flatten(word_table["vector"]).to_numpy().reshape(-1, dimensions))
    # With I/O encryption, PySpark cannot broadcast a NumPy array: its chunked stream rejects pickle protocol 5 buffers.
    vocabulary = spark.sparkContext.broadcast(pickle.dumps((pd.Index(word_table["word"].to_numpy()), vectors)))

    def average_word_vectors(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        words, vectors = pickle.loads(vocabulary.value)
        for batch in batches:
            lengths = pc.list_value_length(batch["words"]).to_numpy()
            token_vectors = vectors[words.get_indexer(batch["words"].flatten().to_pandas())]
            means = (np.add.reduceat(token_vectors, np.cumsum(lengths) - lengths) / lengths[:, None]).astype(np.float32)
            column = pa.FixedSizeListArray.from_arrays(means.ravel(), dimensions).cast(pa.list_(pa.float32()))
            yield pa.record_batch({"node": batch["node"], "vector": column})

    return sentences.mapInArrow(average_word_vectors, "node long, vector array<float>")


def whiten_vectors(vectors: np.ndarray) -> np.ndarray:
    """Whiten `vectors`, of shape [words, dimensions], and scale each to unit length.

    After training, the vectors of frequent words are long and nearly parallel, so they would dominate a rare name in
    any mean.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(vectors.T.astype(np.float64) @ vectors)
    is_nonzero = eigenvalues > 1e-10 * eigenvalues[-1]  # with fewer words than dimensions, some eigenvalues are 0
    whitened = vectors @ (
        eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]) @ eigenvectors[:, is_nonzero].T
    )
    return (whitened / np.linalg.norm(whitened, axis=1, keepdims=True)).astype(np.float32)


@contextmanager
def _use_single_reducer(spark: SparkSession) -> Iterator[None]:
    """Set `spark.default.parallelism` to 1 inside the context, if it is configured.

    Word2Vec indexes equally frequent words in the order in which its reducers return them, and a cluster's
    configuration may set the reducer count.
    """
    key, conf = "spark.default.parallelism", spark.sparkContext._conf
    parallelism = conf.get(key)
    if parallelism:
        conf.set(key, "1")
    try:
        yield
    finally:
        if parallelism:
            conf.set(key, parallelism)
