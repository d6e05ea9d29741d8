"""Draws of the random measure itself: weights and atoms, as arrays."""
