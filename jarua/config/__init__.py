"""The job's schema (inputs and settings), with YAML loading, presets, formats and user-defined functions."""
