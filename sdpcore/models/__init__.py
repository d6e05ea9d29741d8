"""The parts that requests are made of. Needs only pydantic and NumPy."""
