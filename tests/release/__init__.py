"""Checks of what is shipped, each in a fresh root of this machine's own distribution."""
