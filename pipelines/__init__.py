"""Table-to-table transforms that clean, normalize and describe the networks, on Spark or the embedded engine."""
