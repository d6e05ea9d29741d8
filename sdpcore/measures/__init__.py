"""Random discrete measures: their weights, and transport between them."""
