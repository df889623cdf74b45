"""The local web server behind `dsml label`."""
