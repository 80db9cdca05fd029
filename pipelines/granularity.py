"""Choose whether each text attribute is tokenized into words or subwords (JARUA eq. 1-4)."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import regex
import rjieba
import wordfreq

from jarua.config.settings import TextSettings
from jarua.engine.frames import Frame, sql
from jarua.pipelines.sampling import sample_per_group
from jarua.schemas.summaries import AttributeSummary
from jarua.schemas.types import TokenLevel

_TOKEN_PATTERN = regex.compile(r"(\p{Han}+)|[[\p{L}\p{M}]--\p{Han}]+|\p{N}+|\S", regex.VERSION1)
_LANGUAGES_BY_SCRIPT = {
    "LATIN": "en es pt fr de it nl id tr pl vi ca cs da fi fil hu is lt lv ms nb ro sh sk sl sv",
    "CJK": "zh ja",
    "CYRILLIC": "ru uk bg mk",
    "ARABIC": "ar fa ur",
    "BENGALI": "bn",
    "DEVANAGARI": "hi",
    "GREEK": "el",
    "HANGUL": "ko",
    "HEBREW": "he",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "TAMIL": "ta",
}
"""wordfreq's languages by script (the first word of a Unicode character name). Only the first uses its full list."""


def assign_levels(
    attributes: list[AttributeSummary], texts: Frame, settings: TextSettings, seed: int
) -> list[AttributeSummary]:
    """Return a copy of `attributes` with a granularity `factor` and a token `level` for each text attribute."""
    samples: dict[str, list[str]] = {attribute["name"]: [] for attribute in attributes if attribute["kind"] == "text"}
    for row in sample_values(texts, settings.sample, seed).collect_rows():
        samples[row["attribute"]].append(row["text"])
    factors, updated = compute_granularity_factors(samples), [attribute.copy() for attribute in attributes]
    for attribute in updated:
        if (name := attribute["name"]) in factors:
            attribute["factor"] = factors[name]
            attribute["level"] = settings.levels.get(name, choose_level(factors[name], settings.word_threshold))
    return updated


def sample_values(texts: Frame, sample_size: int, seed: int) -> Frame:
    """Return (attribute, text) for up to `sample_size` users of each attribute, from both networks (eq. 3)."""
    return sql(t"SELECT attribute, text FROM {sample_per_group(texts, sample_size, seed, 'user', 'attribute')}")


def split_basic_tokens(text: str) -> Iterator[str]:
    """Yield each run of letters or of digits, each Chinese word, and each other symbol in `text` (f in eq. 1)."""
    for match in _TOKEN_PATTERN.finditer(text.casefold()):
        yield from rjieba.cut(match[1]) if match[1] else [match[0]]


def compute_granularity_factors(samples: Mapping[str, Iterable[str]]) -> dict[str, float]:
    """Return the fraction of each sample's basic tokens that are dictionary words (eq. 1).

    For each script in a sample, the dictionary is that of the language that covers the most of the sample's tokens.
    """
    token_counts = {
        name: Counter(chain.from_iterable(map(split_basic_tokens, texts))) for name, texts in samples.items()
    }
    tokens_by_script = defaultdict(set)
    for token in set().union(*token_counts.values()):
        if unicodedata.category(token[0]).startswith("L"):
            tokens_by_script[unicodedata.name(token[0], "?").split()[0]].add(token)
    word_counts: Counter[str] = Counter()
    for script, script_tokens in tokens_by_script.items():
        vocabularies = list(_find_dictionary_words(script, script_tokens))
        for name, counts in token_counts.items():
            word_counts[name] += max(
                (sum(counts[word] for word in vocabulary) for vocabulary in vocabularies), default=0
            )
    return {name: word_counts[name] / max(counts.total(), 1) for name, counts in token_counts.items()}


def choose_level(factor: float, threshold: float) -> TokenLevel:
    """Return "word" if `factor` exceeds `threshold`, else "subword" (eq. 2, or eq. 4 for an attribute's sample)."""
    return "word" if factor > threshold else "subword"


def _find_dictionary_words(script: str, tokens: set[str]) -> Iterator[set[str]]:
    """Yield, for each language of `script`, the `tokens` in its word list, until one language covers them all.

    The word lists are not cached.
    """
    for index, language in enumerate(_LANGUAGES_BY_SCRIPT.get(script, "").split()):
        path = wordfreq.available_languages("small" if index else "best")[language]
        words = tokens.intersection(chain.from_iterable(wordfreq.read_cBpack(path)))
        yield words
        if words == tokens:
            return
