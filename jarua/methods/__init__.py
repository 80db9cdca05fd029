"""What each way of matching, and each encoder, reads and writes in the stages of a run."""
