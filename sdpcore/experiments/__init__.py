"""One folder a kind: `request.py` says what may be asked, and `experiment.py` answers it."""
