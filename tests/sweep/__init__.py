"""Fails each allocation, cache I/O call and SQLite call of the daemon in turn."""
