"""Dask: the task that runs a chunk, and starting or joining a cluster."""
