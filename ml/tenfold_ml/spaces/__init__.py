"""A search space, worked out from the parameters that an objective has asked for."""
