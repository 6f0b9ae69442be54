"""Evaluation of metrics per segment, for predictions in memory, in a stream or in a Dask data frame."""
