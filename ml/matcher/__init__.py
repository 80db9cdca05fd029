"""The learned matcher: seeds, rounds, the scorer, calibration, and the model that a run keeps."""
