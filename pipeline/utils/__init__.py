"""Atomic writes, the console, parallel tasks and the environment."""
