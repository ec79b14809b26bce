"""Runs the stages of tests/run: stages.py declares them, execution.py runs one."""
