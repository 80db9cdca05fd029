"""One module per stage. Its `run(task)` reads the inputs, calls the transforms or models, and writes the outputs."""
