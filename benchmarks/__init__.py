"""Measurements of speed, memory and coverage. `python -m benchmarks --help` lists them."""
