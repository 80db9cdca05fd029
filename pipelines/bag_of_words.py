"""Build each user's bag of subwords (JARUA eq. 5) and of words (eq. 6), over one vocabulary for both networks.

A subword is a q-gram of up to three ASCII characters.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from jarua.config.settings import TextSettings
from jarua.engine.frames import Frame, sql
from jarua.ml.core.qgrams import BITS_PER_CHARACTER, extract_qgrams
from jarua.schemas.types import TokenLevel

_SUBWORD_LENGTHS = range(1, 4)
_CODE_COUNT = 1 << BITS_PER_CHARACTER * _SUBWORD_LENGTHS[-1]


def build_subword_vocabulary(texts: Frame, min_count: int) -> np.ndarray:
    """Return the sorted codes of all characters, and of the longer q-grams that occur at least `min_count` times."""

    def count_qgrams(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        counts = np.zeros(_CODE_COUNT, dtype=np.int64)
        for batch in batches:
            counts += np.bincount(extract_qgrams(batch["latin"], _SUBWORD_LENGTHS)[1], minlength=_CODE_COUNT)
        yield pa.record_batch({"code": np.flatnonzero(counts), "count": counts[counts > 0]})

    partition_counts = _remove_spaces(texts).map_batches(count_qgrams, _build_int64_schema("code", "count"))
    is_character = t"code % {_CODE_COUNT >> BITS_PER_CHARACTER} = 0"
    vocabulary = sql(
        t"SELECT code FROM {partition_counts} GROUP BY code HAVING {is_character} OR sum(count) >= {min_count}"
    )
    return np.sort(vocabulary.collect()["code"].to_numpy())


def count_subwords(texts: Frame, vocabulary: np.ndarray) -> Frame:
    """Return each user's subword counts as (user, level, token, count). A token is an index into `vocabulary`."""

    def count_tokens(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        token_by_code = np.full(_CODE_COUNT, -1, dtype=np.int32)
        token_by_code[vocabulary] = np.arange(len(vocabulary))
        for batch in batches:
            rows, codes = extract_qgrams(batch["latin"], _SUBWORD_LENGTHS)
            tokens = token_by_code[codes]
            row_token_keys, counts = np.unique(
                (rows.astype(np.int64) * _CODE_COUNT + tokens)[tokens >= 0], return_counts=True
            )
            yield pa.record_batch(
                {
                    "user": batch["user"].take(row_token_keys // _CODE_COUNT),
                    "token": row_token_keys % _CODE_COUNT,
                    "count": counts,
                }
            )

    # No subword spans a space, so the order in which a user's values are joined does not matter.
    profiles = sql(t"SELECT user, string_agg(latin, ' ') AS latin FROM {_remove_spaces(texts)} GROUP BY user")
    bags = profiles.map_batches(count_tokens, _build_int64_schema("user", "token", "count"))
    return sql(t"SELECT user, 'subword' AS level, token, count FROM {bags}")


def count_words(texts: Frame, min_profiles: int, max_profiles: float) -> tuple[Frame, int]:
    """Return each user's word counts as (user, level, token, count), and the vocabulary size.

    The vocabulary contains the words that occur in `min_profiles` to `max_profiles` profiles, inclusive.
    """
    counts = sql(t"""
        SELECT user, word, count(*) AS count FROM (SELECT user, explode(words) AS word FROM {texts}) GROUP BY user, word
    """).cache()
    selected_words = sql(
        t"SELECT word FROM {counts} GROUP BY word HAVING count(*) BETWEEN {min_profiles} AND {max_profiles}"
    )
    vocabulary = selected_words.add_row_index("word")
    (size_row,) = sql(t"SELECT count(*) AS words FROM {vocabulary}").collect_rows()
    bags = sql(t"SELECT user, 'word' AS level, number AS token, count FROM {counts} JOIN {vocabulary} USING (word)")
    return bags, size_row["words"]


def build_token_bags(
    texts: Frame, levels: Mapping[str, TokenLevel], settings: TextSettings, profile_count: int
) -> tuple[Frame, dict[TokenLevel, int]]:
    """Return the union of the subword and word bags, and each level's vocabulary size.

    `levels` maps each attribute to its token level, and must not be empty.
    """

    def select_texts_at_level(level: TokenLevel) -> Frame:
        return sql(t"SELECT * FROM {texts} WHERE attribute IN {[name for name in levels if levels[name] == level]}")

    vocabulary_sizes: dict[TokenLevel, int] = {"subword": 0, "word": 0}
    bags = []
    if "subword" in levels.values():
        vocabulary = build_subword_vocabulary(select_texts_at_level("subword"), settings.min_qgram_count)
        vocabulary_sizes["subword"] = len(vocabulary)
        bags.append(count_subwords(select_texts_at_level("subword"), vocabulary))
    if "word" in levels.values():
        max_profiles = settings.max_word_share * profile_count
        word_bags, vocabulary_sizes["word"] = count_words(
            select_texts_at_level("word"), settings.min_word_profiles, max_profiles
        )
        bags.append(word_bags)
    return sql(t"SELECT * FROM {bags[0]} UNION ALL SELECT * FROM {bags[1]}") if bags[1:] else bags[0], vocabulary_sizes


def _remove_spaces(texts: Frame) -> Frame:
    """Remove the spaces from `latin`, so that differently spaced forms of a name have the same q-grams.

    One name is `han xin ying` when transliterated from Chinese, `han xinying` when typed, and `hanxinying` in a handle.
    """
    return sql(t"SELECT user, replace(latin, ' ', '') AS latin FROM {texts}")


def _build_int64_schema(*names: str) -> pa.Schema:
    return pa.schema([(name, pa.int64()) for name in names])
