"""The DVC stages. Each calls the library and writes the result; none imports another."""
