"""Extractors for pictures."""
