"""The joint model: several scorers, combined into one probability distribution over pairs."""
