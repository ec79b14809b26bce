"""Tests on another kernel. kernel.py and machine.py boot it; the rest runs inside it."""
