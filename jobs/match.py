"""The match stage: predict this round's pairs and, once they have converged, the candidates to publish."""

from jarua.methods.choice import method_of
from jarua.runtime.task import Task
from jarua.schemas.summaries import MatchSummary


def run(task: Task) -> MatchSummary:
    """Run one round of the configured matching method."""
    return method_of(task).match(task)
