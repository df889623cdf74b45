"""The one reader of label and feature tables; `read.read_table` is its entrance."""
