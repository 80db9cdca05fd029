"""Generate the content of one network's accounts: handles, profiles, posts and venues."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from jarua.synthetic import lexicon
from jarua.synthetic.people import People, generate_handles, map_distinct
from jarua.synthetic.sampling import sample_digit_strings, sample_mixture

PSEUDONYMOUS_FRACTION = 0.1
"""The fraction of accounts with a pseudonym, a sparse profile and few relations. Many of them cannot be matched."""
VENUES_PER_COMMUNITY = 12
MISSING = np.array(None)


def choose_handles(rng: Generator, people: People, is_pseudonymous: np.ndarray) -> np.ndarray:
    """Return a unique handle for each person: the preferred handle, a variant of it, a new one or a pseudonym."""
    count = len(people)
    handles = sample_mixture(
        rng,
        count,
        (0.45, people.handle),
        (0.1, people.handle + sample_digit_strings(rng, count, 100)),
        (0.05, sample_mixture(rng, count, (1, "the"), (1, "real_"), (1, "its")) + people.handle),
        (0.4, generate_handles(rng, people.names)),
    )
    handles = np.where(is_pseudonymous, rng.choice(lexicon.PSEUDONYMS, count), handles)
    signup_order = rng.permutation(count)
    while len(duplicate_indices := signup_order[pd.Index(handles[signup_order]).duplicated()]):
        handles[duplicate_indices] += sample_digit_strings(rng, len(duplicate_indices), 100)
    return handles


def generate_profiles(
    rng: Generator, people: People, is_pseudonymous: np.ndarray, handles: np.ndarray, other_network_handles: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the profile columns, with one row for each person. A pseudonymous account has few identifying values."""
    count = len(people)
    native_name, familiar_name, first_name, short_name, family_name = people.names.T
    name = sample_mixture(
        rng,
        count,
        (0.46, native_name),
        (
            0.2,
            np.where(
                people.is_chinese & (rng.random(count) < 0.5),
                family_name + " " + first_name,
                first_name + " " + family_name,
            ),
        ),
        (0.12, familiar_name),
        (0.06, first_name + " " + map_distinct(lambda name: name[0] + ".", family_name)),
        (0.06, short_name),
        (0.04, native_name + " " + rng.choice(lexicon.NAME_EMOJIS, count)),
        (0.06, None),
    )
    canonical_city, local_city, informal_city = people.city.T
    location = sample_mixture(
        rng, count, (0.3, canonical_city), (0.3, local_city), (0.12, informal_city), (0.03, "Earth"), (0.25, None)
    )

    language = _sample_languages(rng, people)
    occupation = lexicon.OCCUPATIONS[people.occupation, language]
    occupation = sample_mixture(
        rng,
        count,
        (1, occupation),
        (1, np.where(language, people.employer + " " + occupation, occupation + " at " + people.employer)),
    )
    first_topic, second_topic = lexicon.TOPICS[rng.permuted(people.topics, axis=1)[:, :2].T, language]
    interests = np.where(
        language, "喜欢" + first_topic + "和" + second_topic, "Into " + first_topic + " and " + second_topic
    )
    motto = lexicon.MOTTOS[rng.integers(len(lexicon.MOTTOS), size=count), language]
    separator = np.array([". ", "。"], dtype=object)[language]
    bio = sample_mixture(
        rng,
        count,
        (0.3, occupation + separator + interests),
        (0.12, occupation + separator + motto),
        (0.18, interests),
        (0.08, motto),
        (0.05, interests + separator + "@" + other_network_handles),
        (0.27, None),
    )
    domain = map_distinct(lambda handle: handle.replace("_", "-"), people.handle) + ".example"
    url = sample_mixture(rng, count, (0.4, "https://" + domain), (0.2, "www." + domain + "/about"), (0.4, None))
    return {
        "handle": handles,
        "name": np.where(is_pseudonymous, sample_mixture(rng, count, (1, handles), (1, short_name), (1, None)), name),
        "location": np.where(is_pseudonymous & (rng.random(count) < 0.6), MISSING, location),
        "bio": np.where(is_pseudonymous, sample_mixture(rng, count, (1, motto), (2, None)), bio),
        "url": np.where(is_pseudonymous | ~people.has_website, MISSING, url),
    }


def generate_venues(rng: Generator, people: People) -> tuple[np.ndarray, np.ndarray]:
    """Return the venue names, and three venue indices for each person: two in the community and one anywhere."""
    venue_count = (people.community[-1] + 1) * VENUES_PER_COMMUNITY
    names = (
        rng.choice(lexicon.ENGLISH_FAMILY_NAMES, venue_count) + " " + rng.choice(lexicon.VENUE_SUFFIXES, venue_count)
    )
    community_venues = people.community[:, None] * VENUES_PER_COMMUNITY + rng.integers(
        VENUES_PER_COMMUNITY, size=(len(people), 2)
    )
    global_venues = (venue_count * rng.random(len(people)) ** 3).astype(int)  # skewed towards a few popular venues
    return names, np.column_stack([community_venues, global_venues])


def generate_post_texts(rng: Generator, people: People, authors: np.ndarray) -> np.ndarray:
    """Return one post text for each person index in `authors`."""
    language = _sample_languages(rng, people)[authors]
    topic = lexicon.TOPICS[people.topics[authors, rng.integers(4, size=len(authors))], language]
    template = rng.integers(len(lexicon.POST_TEMPLATES), size=len(authors))
    return lexicon.POST_TEMPLATES[template, 2 * language] + topic + lexicon.POST_TEMPLATES[template, 2 * language + 1]


def _sample_languages(rng: Generator, people: People) -> np.ndarray:
    """Return the lexicon column of each person's account: 0 for English, 1 for Chinese."""
    return (people.is_chinese & (rng.random(len(people)) < 0.75)).astype(int)
