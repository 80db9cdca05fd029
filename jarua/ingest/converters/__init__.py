"""Convert mapped batches of input rows to entities, edges and labelled pairs."""
