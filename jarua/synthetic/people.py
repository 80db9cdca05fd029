"""Generate synthetic people, with the latent attributes from which each network's profiles are derived."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anyascii import anyascii
from numpy.random import Generator
from pypinyin import lazy_pinyin

from jarua.synthetic import lexicon
from jarua.synthetic.sampling import sample_digit_strings, sample_zipf

COMMUNITY_SIZE = 80
CULTURE_FRACTIONS = (0.5, 0.13, 0.1, 0.27)  # in the order of `lexicon.CITIES`
CHINESE_CULTURE_INDEX = 3


@dataclass(frozen=True)
class People:
    """Column arrays with one row for each person. The members of a community are in adjacent rows."""

    community: np.ndarray
    is_chinese: np.ndarray
    names: np.ndarray
    """[people, 5]: the native-script name, its familiar form, and the first, short and family names in ASCII."""
    handle: np.ndarray
    """The preferred handle, independent of the network."""
    has_website: np.ndarray
    city: np.ndarray
    """[people, 3]: the city's canonical, local and informal names."""
    occupation: np.ndarray
    employer: np.ndarray
    topics: np.ndarray
    """[people, 4]: row indices into `lexicon.TOPICS`."""

    def __len__(self) -> int:
        return len(self.community)


def generate_people(rng: Generator, count: int) -> People:
    """Generate `count` people, whose culture, city, employer and interests correlate with their community."""
    community_count = count // COMMUNITY_SIZE + 1
    community_weights = rng.gamma(4, size=community_count)
    community = np.sort(rng.choice(community_count, count, p=community_weights / community_weights.sum()))

    def sample_communities(keep_probability: float) -> np.ndarray:
        """Return each person's community with probability `keep_probability`, and otherwise a random community."""
        return np.where(rng.random(count) < keep_probability, community, rng.integers(community_count, size=count))

    # The quantiles are evenly spaced, so that even a small network has every script.
    community_cultures = np.searchsorted(
        np.cumsum(CULTURE_FRACTIONS), (rng.permutation(community_count) + 0.5) / community_count
    )
    culture = community_cultures[sample_communities(0.8)]
    names = np.empty((count, 5), dtype=object)
    cities = np.empty((community_count, 3), dtype=object)
    for index, culture_cities in enumerate(lexicon.CITIES):
        names[culture == index] = _generate_names(rng, index, int(np.count_nonzero(culture == index)))
        cities[community_cultures == index] = rng.choice(culture_cities, np.count_nonzero(community_cultures == index))
    # Copy full names from the previous row, usually of the same community, where relations are least discriminative.
    homonyms = np.flatnonzero(rng.random(count) < 0.04)
    names[homonyms], culture[homonyms] = names[homonyms - 1], culture[homonyms - 1]

    employers = (
        rng.choice(lexicon.ENGLISH_FAMILY_NAMES, (community_count, 4))
        + " "
        + rng.choice(lexicon.COMPANY_SUFFIXES, (community_count, 4))
    )
    topics = rng.integers(len(lexicon.TOPICS), size=(count, 4))
    topics[:, 0] = rng.integers(len(lexicon.TOPICS), size=community_count)[community]
    return People(
        community=community,
        is_chinese=culture == CHINESE_CULTURE_INDEX,
        names=names,
        handle=generate_handles(rng, names),
        has_website=rng.random(count) < 0.25,
        city=cities[sample_communities(0.75)],
        occupation=sample_zipf(rng, np.arange(len(lexicon.OCCUPATIONS)), count),
        employer=employers[sample_communities(0.7), rng.integers(4, size=count)],
        topics=topics,
    )


def generate_handles(rng: Generator, names: np.ndarray) -> np.ndarray:
    """Return a handle in a random style for each row of `names`, which has the layout of `People.names`."""
    count = len(names)
    first_names, short_names, family_names = (map_distinct(str.lower, names[:, column]) for column in (2, 3, 4))
    separator = rng.choice(np.array(["", "", "_", "."], dtype=object), count)
    styles = [
        first_names + separator + family_names,
        short_names + separator + family_names,
        map_distinct(lambda name: name[0], first_names) + family_names,
        family_names + separator + first_names,
        short_names + sample_digit_strings(rng, count, 1000),
        rng.choice(lexicon.PSEUDONYMS, count),
        rng.choice(lexicon.PSEUDONYMS, count) + sample_digit_strings(rng, count, 100),
    ]
    return np.choose(rng.integers(len(styles), size=count), styles)


def map_distinct(function: Callable[[str], str], texts: np.ndarray) -> np.ndarray:
    """Map `function` over `texts`, calling it once for each distinct value."""
    codes, distinct = pd.factorize(texts)
    return np.array([function(text) for text in distinct], dtype=object)[codes]


def _generate_names(rng: Generator, culture: int, count: int) -> np.ndarray:
    """Return `count` names of the culture with index `culture`, in the layout of `People.names`."""
    if culture == CHINESE_CULTURE_INDEX:
        first_names, family_names = (
            sample_zipf(rng, lexicon.CHINESE_FIRST_NAMES, count),
            sample_zipf(rng, lexicon.CHINESE_FAMILY_NAMES, count),
        )
        short_names = "小" + map_distinct(lambda name: name[-1], first_names)
        native_forms = [family_names + first_names, short_names]
    else:
        first_name_options, family_name_options = [
            (lexicon.ENGLISH_FIRST_NAMES, lexicon.ENGLISH_FAMILY_NAMES),
            (lexicon.SPANISH_FIRST_NAMES, lexicon.SPANISH_FAMILY_NAMES),
            (lexicon.RUSSIAN_FIRST_NAMES, lexicon.RUSSIAN_FAMILY_NAMES),
        ][culture]
        (first_names, short_names), family_names = (
            sample_zipf(rng, first_name_options, count).T,
            sample_zipf(rng, family_name_options, count),
        )
        native_forms = [first_names + " " + family_names, short_names + " " + family_names]
    return np.column_stack(
        [*native_forms, *(map_distinct(_romanise_name, part) for part in (first_names, short_names, family_names))]
    )


def _romanise_name(name: str) -> str:
    """Return `name` in capitalized ASCII, with Chinese characters in pinyin."""
    return anyascii("".join(lazy_pinyin(name))).replace("'", "").capitalize()
