"""Gaussian fields at given sites: covariances, samplers and norms."""
