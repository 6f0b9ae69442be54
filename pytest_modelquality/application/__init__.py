"""The use cases, independent of pytest: run a model, compare with a revision, record baselines, write reports."""
