"""Waiting for a condition, which is the only way that a test may wait."""

import time

LIMIT_SECONDS = 60


def wait_until(condition, what, state=None, limit_seconds=LIMIT_SECONDS):
    """Returns condition()'s first true result. state() tells a failure's reader what was seen."""
    deadline = time.monotonic() + limit_seconds
    pause_seconds = 0.002
    while True:
        expired = time.monotonic() > deadline
        if result := condition():
            return result
        if expired:
            seen = f"; now: {state()}" if state else ""
            raise AssertionError(f"waited {limit_seconds} s in vain for {what}{seen}")
        time.sleep(pause_seconds)
        pause_seconds = min(pause_seconds * 1.5, 0.2)
