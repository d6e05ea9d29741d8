"""The nested Wasserstein distance between two laws of random measures, as a bracket."""
