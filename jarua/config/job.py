"""The validated job, with its preset and overrides applied."""

from jarua.config.inputs import Inputs
from jarua.config.settings import Section, Settings


class Job(Section):
    """The input tables to align, and the settings of the run."""

    inputs: Inputs
    settings: Settings
