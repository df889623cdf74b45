"""`dsml add`, with all guessing of layouts."""
