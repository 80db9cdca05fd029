"""`jarua lookup`: one new account against a finished run."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jarua.config.inputs import format_unknown_network_error, normalize_column_name
from jarua.errors import Refusal, format_suggestion
from jarua.ingest.converters.derived_columns import find_derived_columns
from jarua.ml.core.dataset import TextColumn, TypedField
from jarua.ml.evidence.fields import respelt
from jarua.ml.people.lookup import Candidate, Lookup
from jarua.ml.people.newcomers import Accounts
from jarua.normalization import FIELD_TYPE_SPECS
from jarua.pipelines.fields import get_normalizer
from jarua.pipelines.text_normalization import normalize_text
from jarua.report.run_results import RunResults
from jarua.runtime import array_io
from jarua.runtime.run_directory import open_run
from jarua.schemas.reports import LookupCandidate, LookupResult
from jarua.schemas.summaries import get_network_names

SHOWN, REASONS = 5, 3
TELLING = 0.3
"""The log-odds from which a kind of evidence is named in a reason."""


class OpenRun:
    """It reads the run once, and learns for each network at its first lookup."""

    def __init__(self, run_dir: str | os.PathLike[str]) -> None:
        self._run = run = open_run(run_dir)
        self._findings = RunResults(run, run.last_round, run.publish_output.summary["threshold"])
        self._accounts, self._networks = array_io.read_accounts(run), respelt(array_io.read_dataset(run))
        self._known, self._sides = (
            Accounts.of(self._networks, self._findings.person_indices),
            get_network_names(self._findings.clean_output.summary),
        )
        self._ingested, self._person_ids = run.get_stage_output("ingest").summary, self._findings.person_ids
        self._lookups: dict[str, tuple[Lookup, dict[str, int]]] = {}

    def lookup(self, network: str, profile: Mapping[str, Any], friends: Iterable[str | int] = ()) -> LookupResult:
        lookup, numbers = self._for(network)
        listed = list(map(str, friends))
        known = [numbers[friend] for friend in listed if friend in numbers]
        found = list(map(self._found, lookup.candidates(self._cleaned(network, profile, known), SHOWN)))
        is_matched = bool(found) and found[0]["probability"] > self._findings.threshold
        return LookupResult(
            match=found[0] if is_matched else None, candidates=found, unknown_friends=len(listed) - len(known)
        )

    def _for(self, network: str) -> tuple[Lookup, dict[str, int]]:
        if network not in self._sides:
            raise Refusal(f"{self._run.root}: {format_unknown_network_error(network, self._sides)}.")
        if network not in self._lookups:
            findings, own = self._findings, self._accounts.filter(pc.field("side") == network)
            lookup = Lookup(
                self._known,
                findings.account_index,
                findings.person_indices,
                self._sides.index(network),
                findings.settings.seed,
            )
            if not lookup.scorer:
                raise Refusal(f'{self._run.root} has matched too few accounts of "{network}" to learn a lookup from.')
            self._lookups[network] = lookup, dict(zip(own["id"].to_pylist(), own["user"].to_pylist(), strict=True))
        return self._lookups[network]

    def _cleaned(self, network: str, profile: Mapping[str, Any], friends: list[int]) -> Accounts:
        known, values = self._networks, self._values(network, profile)
        texts, fields = {}, {}
        for name in known.texts:
            _, latin, words = normalize_text(str(values[name])) if name in values else (None, None, None)
            texts[name] = TextColumn(pa.array([latin], pa.string()), pa.array([words], pa.list_(pa.string())))
        for name, (kind, _) in known.fields.items():
            day_first = self._ingested["day_first"][network].get(name)
            key = (
                get_normalizer(kind, day_first)(str(values[name]))
                if name in values and FIELD_TYPE_SPECS[kind].normalize
                else None
            )
            fields[name] = TypedField(kind, pa.array([key], pa.string()))
        numbers = {name: _numbers(name, values.get(name), ()) for name in known.numbers}
        vectors = {name: _numbers(name, values.get(name), rows.shape[1:]) for name, rows in known.vectors.items()}
        people = np.unique(self._findings.person_indices[friends])
        circle = sp.csr_array(
            (np.ones(len(people), np.float32), (0 * people, people)), (1, self._known.friends.shape[1])
        )
        return Accounts(respelt(replace(known, texts=texts, fields=fields)).texts, numbers, vectors, circle)

    def _values(self, network: str, profile: Mapping[str, Any]) -> dict[str, Any]:
        """Under the names that the run has for them."""
        values = {
            normalize_column_name(str(name)): value.strip() if isinstance(value, str) else value
            for name, value in profile.items()
        }
        given = {
            name: value
            for name, value in values.items()
            if not pd.api.types.is_scalar(value) or (pd.notna(value) and value != "")
        }
        parts, renamed = find_derived_columns(values), self._ingested.get("renamed", {}).get(network, {})
        for whole, names in parts.items():
            if joined := " ".join(str(given[name]) for name in names if name in given):
                given.setdefault(renamed.get(whole, whole), joined)
        offered = {*self._ingested["kinds"], *(name for names in parts.values() for name in names), "id"}
        if unknown := sorted(
            name
            for name in values
            if name not in offered and name not in self._run.manifest["inputs"]["ignore"] and name in given
        ):
            raise Refusal(
                f'The run has no attribute "{unknown[0]}".{format_suggestion(unknown[0], offered)} '
                f"Choose from: {', '.join(sorted(self._ingested['kinds'])[:40])}."
            )
        return given

    def _found(self, candidate: Candidate) -> LookupCandidate:
        account, probability, weights = candidate
        ranked = sorted(weights, key=lambda group: -abs(weights[group]))
        said = {
            "For": [g for g in ranked if weights[g] > TELLING],
            "Against": [g for g in ranked if weights[g] < -TELLING],
        }
        return LookupCandidate(
            network=self._accounts["side"][account].as_py(),
            account_id=self._accounts["id"][account].as_py(),
            person_id=None if self._person_ids is None else self._person_ids[account].as_py(),
            probability=probability,
            reason=" ".join(f"{way}: {', '.join(groups[:REASONS])}." for way, groups in said.items() if groups)
            or "Nothing stands out.",
        )


def _numbers(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """One row."""
    try:
        return np.full((1, *shape), np.nan) if value is None else np.array(value, float).reshape(1, *shape)
    except TypeError, ValueError:
        raise Refusal(f'"{name}" has to be {f"a list of {shape[0]} numbers" if shape else "a number"}.') from None
