"""Storage of the last accepted model's results, and their use as the baseline of a later run."""
