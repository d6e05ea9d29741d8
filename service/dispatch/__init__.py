"""Seeing every accepted job to its end, on a cluster that is shared and that can fail."""
