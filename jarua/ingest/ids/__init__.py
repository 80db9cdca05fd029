"""Normalize account ids, resolve aliases to ids, and diagnose corrupted ids."""
