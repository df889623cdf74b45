"""Several views of the same items side by side: extractors, and tables of extra columns."""
