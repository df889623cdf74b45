"""Atomic writes, messages, parallel tasks and the environment."""
