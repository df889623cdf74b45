"""Joint decoding: several scorers, weighed into one distribution over pairs."""
