"""Bounds on the distance between two processes. Each is the mean of something that can be drawn."""
