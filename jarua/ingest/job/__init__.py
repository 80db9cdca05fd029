"""Loads a job from a YAML file, a directory or in-memory tables, and implements `jarua init` and `jarua import`."""
