"""The data folder, which owns the truth: a database of jobs and tokens, and files of arrays."""
