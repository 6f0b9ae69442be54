"""Comparison of the current evaluation rows with those of a stored baseline, by their digests."""

from ..aggregation.schema import InputSchema
from ..aggregation.streaming import LoadedPredictions
from ..data.row_digest import RowDigest, compute_row_digest, is_same_fingerprint
from ..reasons import Reason
from .serialization import Baseline

# Without stored predictions, the order of rows with equal targets affects no value. Larger inputs then skip its check,
# which reads every feature.
MAX_UNPAIRED_ROW_COUNT = 100_000


def get_row_digest(loaded: LoadedPredictions, with_features: bool) -> RowDigest | None:
    """Compute the digest of an input in memory, or return the one that was requested for a stream, if any."""
    batch = loaded.evaluators.batch
    if loaded.is_streamed or batch is None:
        return loaded.stream_digest
    return compute_row_digest(batch, with_features=with_features)


def needs_order_digests(schema: InputSchema, keep_predictions: bool) -> bool:
    """Return whether later runs have to detect a change of the row order from the features."""
    return "row_id" not in schema.roles and (keep_predictions or schema.row_count <= MAX_UNPAIRED_ROW_COUNT)


def find_row_change(baseline: Baseline, loaded: LoadedPredictions) -> Reason | None:
    """Return how the rows of `loaded` differ from those of `baseline`, or None if they are the same."""
    schema = loaded.evaluators.schema
    if baseline.row_count != schema.row_count:
        return Reason("row_count_changed", {"old_count": baseline.row_count, "new_count": schema.row_count})
    rows_changed = Reason("rows_changed", {"has_row_ids": "row_id" in schema.roles})
    if baseline.task != schema.target.task.family:
        return rows_changed
    if baseline.format_version == 1:
        has_one_output = not schema.target.output_names  # Format 1 has no fingerprint of several.
        return None if has_one_output and baseline.fingerprint == loaded.compute_fingerprint() else rows_changed
    digest = get_row_digest(loaded, with_features=bool(baseline.unordered_feature_digests))
    if digest is None or not is_same_fingerprint(baseline.fingerprint, digest.fingerprint, schema.cell_count):
        return rows_changed
    if permuted_columns := _find_reordered_columns(baseline, digest):
        return Reason("rows_reordered", {"columns": permuted_columns})
    return None


def _find_reordered_columns(baseline: Baseline, digest: RowDigest) -> tuple[str, ...]:
    """Return the features which show that rows with equal targets were permuted.

    Such a feature has the same pairs of value and target as before, at other row indices.
    """
    digests, unordered_digests = digest.feature_digests, digest.unordered_feature_digests
    permuted_columns = tuple(
        name
        for name, unordered_digest in unordered_digests.items()
        if baseline.unordered_feature_digests.get(name) == unordered_digest
        and baseline.feature_digests.get(name) != digests[name]
    )
    is_single_column_shuffled = (
        len(permuted_columns) == 1
        and unordered_digests == baseline.unordered_feature_digests
        and digest.unordered_row_digest != baseline.unordered_row_digest
    )
    # If one feature moved relative to the others, its values changed and the rows did not.
    return () if is_single_column_shuffled else permuted_columns
