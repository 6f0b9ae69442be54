"""Evaluation of checks: metric values compared with thresholds and baselines. This package formats no text."""
