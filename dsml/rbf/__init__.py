"""The RBF network that is the base learner of DSML, the decompositions and ML-RBF."""
