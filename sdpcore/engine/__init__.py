"""The Monte Carlo engine: streams, summaries, stopping, and the one loop that drives experiments."""
