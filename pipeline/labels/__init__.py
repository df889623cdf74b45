"""From paths and tables to two labels per item."""
