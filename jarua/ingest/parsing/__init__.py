"""Parses cell values: text, ids, numbers, vectors, timestamps, coordinates and null sentinels."""
