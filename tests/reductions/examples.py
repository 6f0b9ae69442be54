"""Synthetic predictions with groups, and their values per group from pandas and scikit-learn."""

import numpy as np
import pandas as pd


def make_regression(row_count=900, seed=0):
    """The errors in the region north are twice those elsewhere. The baseline's are the same everywhere."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "region": rng.choice(["north", "south", "west"], row_count),
            "store": rng.integers(0, 40, row_count),
            "size": rng.choice(["large", "small"], row_count),
            "date": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 120, row_count), unit="D"),
            "y_true": rng.normal(20, 4, row_count),
        }
    )
    frame["y_pred"] = frame.y_true + rng.normal(size=row_count) * np.where(frame.region == "north", 2, 1)
    frame["baseline_pred"] = frame.y_true + rng.normal(size=row_count)
    return frame


def make_classification(row_count=900, seed=0):
    """The model's scores are lower in the region north."""
    frame = make_regression(row_count, seed)
    logits = frame.pop("y_pred") - 20 - 3 * (frame.region == "north"), frame.pop("baseline_pred") - 20
    frame["y_true"] = (frame.y_true > 20).astype(int)
    frame["y_score"], frame["baseline_score"] = (1 / (1 + np.exp(-logit / 2)) for logit in logits)
    return frame


def compute_group_maes(frame, by, column="y_pred"):
    errors = (frame[column] - frame.y_true).abs()
    return errors.groupby([frame[name] for name in ([by] if isinstance(by, str) else by)]).mean()


def iter_batches(frame, batch_size=130):
    return (frame[start : start + batch_size] for start in range(0, len(frame), batch_size))
