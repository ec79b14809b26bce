"""Stored samples of each format. `python3 -m formats`, run in tests/, makes the present ones."""
