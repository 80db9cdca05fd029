"""What a run has learnt, and how it is kept: the trees as a file, and the rest in the match step's summary."""

from typing import NamedTuple, Self

import lightgbm as lgb
import numpy as np

from jarua.ml.matcher.calibration import Calibration
from jarua.ml.matcher.scorer import Scorer
from jarua.ml.matcher.squashing import Regression
from jarua.schemas.results import Feature
from jarua.schemas.summaries import FeatureRecord, MatchSummary, ModelRecord
from jarua.storage.location import Location

TREES = "trees.txt"
UNCOUNTED_SAMPLE = 100
"""Release 0.1.0 did not record how many anchors it calibrated on. Where it had no sample, its weights are all zero."""


def sample_in(record: ModelRecord) -> int:
    calibration = record["calibration"]
    if "sample" in calibration:
        return calibration["sample"]
    return UNCOUNTED_SAMPLE if any(calibration["weights"]) else 0


class Model(NamedTuple):
    scorer: Scorer
    calibration: Calibration
    expected: float = 0.0
    """For a saved model, how many true pairs its run's candidates held."""

    def save(self, folder: Location, expected: float) -> ModelRecord:
        scorer, calibration = self.scorer, self.calibration
        (folder / TREES).write_bytes(scorer.trees.model_to_string().encode())
        return ModelRecord(
            measures=[
                FeatureRecord(group=measure.group, name=measure.name, gain=round(float(share), 5))
                for measure, share in zip(scorer.measures, scorer.shares, strict=True)
            ],
            linear={"intercept": scorer.regression.intercept, "weights": scorer.regression.weights.tolist()},
            calibration={
                "line": calibration.line.tolist(),
                "weights": calibration.weights.tolist(),
                "sample": calibration.sample,
                "doubt": calibration.doubt,
                "audit": calibration.audit and list(calibration.audit),
            },
            remaining=max(calibration.remaining, expected),
            expected=expected,
        )

    @classmethod
    def load(cls, folder: Location, summary: MatchSummary) -> Self | None:
        """None if the step learnt no model."""
        if "linear" not in summary:
            return None
        trees = lgb.Booster(model_str=(folder / TREES).read_bytes().decode())
        measures = [Feature(record["group"], record["name"]) for record in summary["measures"]]
        linear, line = summary["linear"], summary["calibration"]
        return cls(
            Scorer(measures, trees, Regression(linear["intercept"], np.array(linear["weights"]))),
            Calibration(
                np.array(line["line"]),
                np.array(line["weights"]),
                summary["remaining"] or 0.0,
                sample_in(summary),
                line.get("doubt"),
                (audit[0], audit[1]) if (audit := line.get("audit")) else None,
            ),
            summary["expected"],
        )

    def fits(self, measures: list[Feature]) -> bool:
        """Whether these are the columns that it learnt from."""
        return [(m.group, m.name) for m in measures] == [(m.group, m.name) for m in self.scorer.measures]

    def for_expected(self, expected: float) -> Model:
        """The model for other candidates, which hold this many true pairs, and the same share of all as before."""
        remaining = self.calibration.remaining * expected / max(self.expected, 1e-9)
        return self._replace(calibration=self.calibration._replace(remaining=remaining))
