"""Doubtful labels, what to label next, and their page."""
