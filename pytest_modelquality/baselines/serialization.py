"""The schema of metrics.baseline.json, and its conversion to and from bytes."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import Any, Final, Literal

import msgspec

from ..data.row_digest import FINGERPRINT_PATTERN, is_same_fingerprint
from ..data.runs import MAX_RUN_COUNT
from ..exceptions import ModelQualityError
from ..metrics.definition import CUSTOM_KEY_PREFIX
from ..metrics.registry import find_builtin
from ..model_id import ModelId

FORMAT_VERSION: Final = 2
MAX_FILE_BYTES = 16 * 2**20
PREDICTION_FILE_PATTERN = re.compile(r"[\w.-]+-[0-9a-f]{12}\.npz", re.ASCII)
# The last digits of a metric depend on the processor and the math library. The error of rounding them away is below
# the tolerance with which checks compare values.
_STORED_DIGIT_COUNT = 13
_FORMAT_1_METRICS = str.split(
    "mae rmse mse median_ae error_quantile max_error bias abs_bias mape smape wape rmsle msle huber smooth_l1 log_cosh "
    "quantile_loss epsilon_insensitive poisson_deviance gamma_deviance r2 explained_variance pearson spearman kendall "
    "accuracy balanced_accuracy precision recall specificity f1 fbeta mcc cohen_kappa roc_auc average_precision "
    "recall_at precision_at top_k_accuracy log_loss brier ece",
)
_CONFLICT_MARKER_PATTERN = re.compile(rb"^(<{7}|={7}|>{7})", re.MULTILINE)
_RECOVERY_HINT = "Restore it from version control, or delete it and run pytest --model-quality-update."


class PredictionFileInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """The file that holds a model's predictions, in the directory beside the baseline file."""

    file_name: str = msgspec.field(name="file")
    sha256: str
    # The label of each class code and score column. None for regression.
    class_labels: tuple[str, ...] | None = msgspec.field(name="classes", default=None)
    # Whether the file also holds a hash of each row's id and target, for `min_overlap`.
    has_row_hashes: bool = msgspec.field(name="row_hashes", default=False)
    output_count: int = msgspec.field(name="outputs", default=0)  # 0 unless there are several outputs or labels.
    quantile_levels: tuple[float, ...] = msgspec.field(name="quantiles", default=())  # Of the columns of the scores.

    def __post_init__(self) -> None:
        if not PREDICTION_FILE_PATTERN.fullmatch(self.file_name):
            raise ValueError("`file` is not the name of a prediction file")


class Baseline(msgspec.Struct, frozen=True, omit_defaults=True):
    """One model's entry in the baseline file."""

    task: str
    row_count: int = msgspec.field(name="rows")
    fingerprint: str
    metrics: dict[str, float]
    predictions: PredictionFileInfo | None = None
    positive_label: str | None = msgspec.field(name="positive", default=None)
    # Whether the recorded input had the columns baseline_pred or baseline_score.
    has_baseline_columns: bool = msgspec.field(name="supplied", default=False)
    # An update keeps the entries of other models, so one file may hold both formats. Format 1 has no further field.
    format_version: Literal[1, 2] = msgspec.field(name="format", default=1)
    run_count: int = msgspec.field(name="runs", default=1)
    # With several runs, each run's value. `metrics` holds their means.
    run_metrics: dict[str, tuple[float, ...]] = msgspec.field(default_factory=dict)
    # The best overall values since the last accept. A metric that is absent has its best value in `metrics`.
    best_metrics: dict[str, float] = msgspec.field(name="best", default_factory=dict)
    feature_digests: dict[str, str] = msgspec.field(name="features", default_factory=dict)
    # Without row_id, digests that ignore the row order: of each feature, and of whole rows.
    unordered_feature_digests: dict[str, str] = msgspec.field(name="unordered_features", default_factory=dict)
    unordered_row_digest: str | None = msgspec.field(name="unordered_rows", default=None)
    anywhere_columns: tuple[str, ...] = msgspec.field(name="anywhere", default=())  # Those that `anywhere` grouped by.
    # What some of `metrics` depend on besides the rows: a forecast's `History.digest`, and the quantile levels.
    history_digest: str | None = msgspec.field(name="history", default=None)
    quantile_levels: tuple[float, ...] = msgspec.field(name="quantiles", default=())

    def __post_init__(self) -> None:
        run_items = ((key, value) for key, values in self.run_metrics.items() for value in values)
        for metric_key, value in chain(self.metrics.items(), self.best_metrics.items(), run_items):
            if not math.isfinite(value):
                raise ValueError(f"{metric_key!r} is {value}, not a finite number")
        if not 1 <= self.run_count <= MAX_RUN_COUNT:
            raise ValueError(f"`runs` is {self.run_count}, not from 1 to {MAX_RUN_COUNT}")
        if any(len(values) != self.run_count for values in self.run_metrics.values()):
            raise ValueError(f"`run_metrics` does not hold {self.run_count} values for each metric")
        if self.format_version > 1 and not re.fullmatch(FINGERPRINT_PATTERN, self.fingerprint):
            raise ValueError("`fingerprint` is malformed")
        if self.format_version > 1 and self.row_count < 1:
            raise ValueError(f"`rows` is {self.row_count}, not positive")

    def has_same_rows(self, other: Baseline) -> bool:
        """Compare the evaluation rows. Fingerprints of different formats are not comparable, and count as equal."""
        if (self.task, self.row_count) != (other.task, other.row_count):
            return False
        if self.format_version != other.format_version:
            return True
        if self.format_version == 1:
            return self.fingerprint == other.fingerprint
        return is_same_fingerprint(self.fingerprint, other.fingerprint, self.row_count)


class _Header(msgspec.Struct):
    """The part of the file that every format version shares."""

    format: int


class _Document(_Header):
    models: dict[str, Any]


def round_stored_value(value: float) -> float:
    return float(f"{value:.{_STORED_DIGIT_COUNT}g}") + 0.0


def serialize_baselines(baselines: Mapping[ModelId, Baseline]) -> bytes:
    version = max((baseline.format_version for baseline in baselines.values()), default=FORMAT_VERSION)
    document = _Document(version, {str(model_id): baseline for model_id, baseline in baselines.items()})
    return (json.dumps(msgspec.to_builtins(document), indent=2, sort_keys=True) + "\n").encode()


def deserialize_baselines(content: bytes, display_name: str) -> dict[ModelId, Baseline]:
    """Parse and validate a baseline file. Error messages call it `display_name`."""
    if len(content) > MAX_FILE_BYTES:
        raise ModelQualityError(
            f"{display_name} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB. {_RECOVERY_HINT}",
            code="baseline_too_large",
        )
    if conflict_marker := _CONFLICT_MARKER_PATTERN.search(content):
        line = content.count(b"\n", 0, conflict_marker.start()) + 1
        raise ModelQualityError(
            f"{display_name}:{line}: the file has an unresolved merge conflict. "
            "Take either side whole, then run pytest --model-quality-update.",
            code="baseline_merge_conflict",
            line=line,
        )
    model_name = None
    try:
        # Unlike msgspec's parser, this one decodes UTF-16 and can report duplicate keys.
        document = json.loads(content, object_pairs_hook=_reject_duplicate_keys)
        version = msgspec.convert(document, _Header).format
        if version < 1:
            raise ValueError(f"{version} is not a valid `format`")
        if version <= FORMAT_VERSION:
            baselines = {}
            for model_name, entry in msgspec.convert(document, _Document).models.items():
                baselines[ModelId.parse(model_name)] = _mark_custom_values(msgspec.convert(entry, Baseline))
            return baselines
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        location = "" if model_name is None else f"in the model {model_name!r}, "
        raise ModelQualityError(
            f"{display_name} is corrupt: {location}{error}. {_RECOVERY_HINT}", code="corrupt_baseline", model=model_name
        ) from None
    raise ModelQualityError(
        f"{display_name} has format {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade pytest-modelquality.",
        code="unsupported_baseline_format",
        version=version,
    )


def _mark_custom_values(baseline: Baseline) -> Baseline:
    """Rename the values of format 1 under the name of a built-in that it did not have. They are of users' metrics."""
    if baseline.format_version > 1:
        return baseline

    def convert_key(key: str) -> str:
        name = key.partition("(")[0]
        return CUSTOM_KEY_PREFIX + key if name not in _FORMAT_1_METRICS and find_builtin(name) else key

    return msgspec.structs.replace(
        baseline, metrics={convert_key(key): value for key, value in baseline.metrics.items()}
    )


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is duplicated")
    return dict(pairs)
