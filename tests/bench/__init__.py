"""The benchmark. rows.py says what is measured, subjects.py on what, and rounds.py how."""
