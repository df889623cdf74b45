"""The report, as a page, Markdown, LaTeX and terminal tables."""
