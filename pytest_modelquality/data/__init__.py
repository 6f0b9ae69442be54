"""Conversion of users' predictions to validated batches of NumPy arrays."""
