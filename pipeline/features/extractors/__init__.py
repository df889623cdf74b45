"""What turns one file into one row of features."""
