"""Running an extractor over many files, never computing a file twice."""
