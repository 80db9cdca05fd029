"""Graph transforms that require Spark and GraphFrames."""
