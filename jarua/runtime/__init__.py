"""Plans runs, executes and commits their steps, and publishes their results, for every runner."""
