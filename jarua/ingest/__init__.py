"""Read, validate and convert a job's input files. This is the only package that parses them; it needs no Spark."""
