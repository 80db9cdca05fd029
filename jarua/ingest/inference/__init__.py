"""Infers table mappings, field types, technical columns and attribute correspondences from the input data."""
