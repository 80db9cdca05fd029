"""Find the accounts that belong to the same person across social networks."""

from jarua.api import Result, align
from jarua.errors import Refusal

__all__ = ["Refusal", "Result", "align"]
