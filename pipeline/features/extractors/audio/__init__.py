"""Extractors for clips."""
