"""Reads and validates opt-out lists, and resolves them to the accounts, nodes and paths that a run must exclude."""
