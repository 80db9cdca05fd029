"""Finds input files and reads each supported file format into batches of records."""
