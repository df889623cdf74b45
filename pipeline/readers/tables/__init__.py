"""Reading label and feature tables. Start at `read.read_table`."""
