"""Speed, memory and accuracy against peers, each as a ratio within one run."""
