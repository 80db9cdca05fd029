"""Derivation of limits and feature precision from the user count and the budget."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from jarua.ml.core.resource_profile import MIN_LIMITS, ResourceProfile, derive_resource_profile


def test_float16_cast_preserves_nan_and_clips_large_values():
    values = np.array([np.nan, 0.25, 4e5, -4e5], np.float32)
    np.testing.assert_array_equal(
        derive_resource_profile(10**6, 8000).cast_features(values), [np.nan, 0.25, 65504, -65504]
    )
    assert derive_resource_profile(10**5, 8000).cast_features(values) is values


def test_limits_are_maximal_within_the_budget_and_minimal_at_sixteen_times_the_budget():
    assert derive_resource_profile(0, 100) == derive_resource_profile(100, 100) == ResourceProfile()
    assert derive_resource_profile(400, 100).code_width == 128
    assert derive_resource_profile(1600, 100) == ResourceProfile(**MIN_LIMITS, published=10, lean=True)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**8), st.integers(1, 10**6))
def test_limits_depend_only_on_the_budget_ratio_and_change_gradually(user_count, budget):
    profile, larger_profile = (
        derive_resource_profile(user_count, budget),
        derive_resource_profile(user_count + user_count // 100, budget),
    )

    assert profile == derive_resource_profile(2 * user_count, 2 * budget)
    assert all(0 <= getattr(profile, name) - getattr(larger_profile, name) <= 2 for name in MIN_LIMITS)
