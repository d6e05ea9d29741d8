"""The Wasserstein distance between one independent draw from each of two laws."""
