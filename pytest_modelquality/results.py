"""Immutable result records. Every report renders them, and they travel between processes as JSON.

Text in a record names no segment and shows no single row, except where a comment says so.
`reporting.redaction` removes those fields from reports that are posted in public.
"""

import json
from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Any, Literal, NamedTuple

lazy import msgspec

from .model_id import ModelId

type Status = Literal["passed", "warned", "failed", "skipped", "error"]
type ChangeDirection = Literal["better", "worse", "same", ""]
FAILING_STATUSES = ("failed", "error")
MIN_PUBLIC_ROW_COUNT = 5  # A public report names no segment or class with fewer rows.


class CheckKind(StrEnum):
    """The origin of a check. The value of a comparison with a revision is also its test id."""

    DECLARED = auto()  # Written in metrics.yml or passed to `evaluate`.
    SAME_ROWS = auto()  # Added per model by --model-quality-against.
    NOT_LOOSENED = auto()  # Added per config by --model-quality-against.


class CauseKind(StrEnum):
    """The failure patterns that the diagnosis detects. The values appear in the JSON report."""

    BIAS = auto()
    CLIPPED = auto()
    CONSTANT = auto()
    FEATURE = auto()
    FLIPPED = auto()
    INTERVALS = auto()
    LABEL_SWAP = auto()
    LAG = auto()
    LOG = auto()
    MISCALIBRATED = auto()
    OUTLIERS = auto()
    REVERSED = auto()
    OUTPUT_ORDER = auto()
    PREPROCESSING = auto()
    ROW_SHIFT = auto()
    SEGMENT = auto()
    SHRUNK = auto()
    SHUFFLED = auto()
    SIGN = auto()
    SQUARE_ROOT = auto()
    STANDARDIZED = auto()
    THRESHOLD = auto()
    UNITS = auto()


class MetricValue(NamedTuple):
    """A metric over all rows, with its 95% confidence interval from `low` to `high`."""

    name: str
    is_percent: bool
    value: float | None  # None if the metric is undefined.
    low: float | None = None
    high: float | None = None
    baseline: float | None = None
    change: ChangeDirection = ""  # Empty unless both `value` and `baseline` are defined.
    undefined_reason: str = ""
    class_labels: tuple[str, ...] = ()  # The classes that `undefined_reason` names.
    stored_key: str = ""  # Its key in a baseline.
    is_significant: bool = False  # The change exceeds noise, so reports may call it better or worse.


class ChangeTest(NamedTuple):
    """The change from the baseline in the metric's units, with its 95% confidence interval from `low` to `high`."""

    difference: float
    low: float | None = None
    high: float | None = None
    p_value: float | None = None  # One-sided, against "not worse". For a segment, with the Bonferroni correction.


class SegmentResult(NamedTuple):
    label: str  # Conditions that can be pasted after `where`. Empty for all rows.
    row_count: int
    value: float | None
    limit: float | None
    baseline: float | None = None
    low: float | None = None
    high: float | None = None
    summary: str = ""  # "1,200 over", "34% worse", or why the segment is undefined or was not evaluated.
    is_too_small: bool = False  # The segment has a value, but too few rows to be evaluated.
    class_labels: tuple[str, ...] = ()  # The classes that `summary` names.
    cluster_count: int | None = None  # Set only if the segment has too few clusters to be evaluated.


class SegmentList(NamedTuple):
    total_count: int = 0
    items: tuple[SegmentResult, ...] = ()  # Worst first. A very long list is truncated.


class CheckResult(NamedTuple):
    """The result of one check. For a check with segments, `row_count` to `baseline` describe the worst one."""

    id: str
    text: str  # "mae <= 10000"
    line: int | None
    status: Status
    metric: str = ""
    is_percent: bool = False
    is_upper_bound: bool = True  # High values fail.
    row_count: int = 0
    value: float | None = None
    limit: float | None = None
    low: float | None = None
    high: float | None = None
    baseline: float | None = None
    value_text: str = ""  # "mae = 31,420". Empty if nothing was computed.
    summary: str = ""  # "21,420 over the limit", or why the check was not evaluated.
    interpretation: str = ""  # What the value means.
    extra_notes: tuple[str, ...] = ()
    details: str = ""  # Lines that continue `summary`. They may show single rows.
    segment_count: int = 0  # The number of evaluated segments; 0 without `per` or `anywhere`.
    failed_segments: SegmentList = SegmentList()
    inconclusive_segments: SegmentList = SegmentList()  # Over the margin, but not significant.
    unevaluated_segments: SegmentList = SegmentList()
    kind: CheckKind = CheckKind.DECLARED
    scope_text: str = ""  # "in the worst segment (3 of 9 failed)"
    context: str = ""  # "95% CI 29,000 to 33,000; baseline 9,000"
    rule: str = ""  # The rule that `does not regress` applied.
    reason_code: str = ""  # Set if the check was not evaluated, or its value or limit is undefined.
    has_filter: bool = False  # The check has a `where` clause.
    is_anywhere: bool = False  # The segments are those of `anywhere`, and not chosen by the user.
    summary_class_labels: tuple[str, ...] = ()  # The classes that `summary` names.
    interpretation_class_labels: tuple[str, ...] = ()
    public_interpretation: str = ""  # If set, `interpretation` may name a small segment, and this does not.
    change: ChangeTest | None = None  # Set by `does not regress`.
    reference: str | None = None  # What the limit refers to: "baseline", "dummy" or a name under `references`.
    reference_value: float | None = None

    @property
    def measurement(self) -> str:
        """Return `value_text` followed by `scope_text`."""
        return _join_nonempty(" ", self.value_text, self.scope_text)

    @property
    def explanation(self) -> str:
        """Return `summary` followed by `context` in parentheses."""
        return f"{self.summary} ({self.context})" if self.context else self.summary

    @property
    def message(self) -> str:
        return _join_nonempty(": ", self.measurement, self.explanation)

    @property
    def notes(self) -> tuple[str, ...]:
        """Return the rule, if there is one, followed by `extra_notes`."""
        return (self.rule, *self.extra_notes) if self.rule else self.extra_notes


class Cause(NamedTuple):
    """A likely cause of a failure. Its text may name a segment of at least `MIN_PUBLIC_ROW_COUNT` rows."""

    kind: CauseKind
    summary: str  # One sentence that follows "Likely cause: ".
    evidence: str = ""  # What the failed checks would show with the cause corrected.
    hint: str = ""  # Where to look.
    segment: str | None = None  # The label of the segment that the cause names.
    description: str = ""  # Sentences that continue `summary`.
    feature: str | None = None  # The column that a cause of the kind `feature` names.

    @property
    def text(self) -> str:
        return _join_nonempty(" ", self.summary, self.description)


class Diagnosis(NamedTuple):
    causes: tuple[Cause, ...] = ()
    observations: tuple[str, ...] = ()  # What was ruled out, and patterns that are not causes.


class TextTable(NamedTuple):
    """A small table of formatted cells. The first column holds labels, and the others hold numbers."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    title: str = ""  # What the rows are, such as "Worst rows where city = Ames" or "Worst queries".
    is_heading_implied: bool = False  # The title names the first column, as "Worst outputs" does "output".


class RowOverlap(NamedTuple):
    """How the rows differ from the baseline's. A row whose target changed counts as removed and as added."""

    shared_count: int
    added_count: int
    removed_count: int
    added_metrics: tuple[MetricValue, ...] = ()  # The checked metrics on the added rows.


class ModelResult(NamedTuple):
    model_id: ModelId
    config_display_path: str = ""  # The path of the model's metrics.yml, relative to the root directory.
    source: str = ""  # The predictions' file, or "fixture predictions at tests/conftest.py:12".
    task: str | None = None
    row_count: int | None = None
    checks: tuple[CheckResult, ...] = ()
    metrics: tuple[MetricValue, ...] = ()
    deferred_metrics: tuple[str, ...] = ()  # Metrics that were not computed because of their cost.
    diagnosis: Diagnosis = Diagnosis()
    worst_rows: TextTable | None = None  # Shows single rows.
    confusion_matrix: TextTable | None = None  # A cell may count a single row.
    notes: tuple[str, ...] = ()  # About the checks themselves, and about the baseline.
    error_summary: str = ""  # Why the model could not be evaluated.
    error_details: str = ""  # Lines that continue `error_summary`. They may show single rows.
    rare_class_labels: tuple[str, ...] = ()  # The classes with fewer than `MIN_PUBLIC_ROW_COUNT` rows.
    plots: Mapping[str, Any] | None = None  # JSON data from `reporting.plots`, only for the HTML report.
    source_location: str = ""  # The fixture's "tests/conftest.py:12". Empty for a file.
    run_count: int = 1  # The number of training runs. `row_count` is that of one run.
    baseline_run_count: int = 0  # 0 if the baseline's predictions are not available.
    row_overlap: RowOverlap | None = None  # Set if baseline checks ran on the rows shared with the baseline.
    explained_check_id: str = ""  # The check whose scope and metric `worst_rows` and `confusion_matrix` have.
    fingerprint: str = ""  # Of the rows, as in a baseline. Only for the JSON and HTML reports.
    is_forecast: bool = False  # Its `task` is "regression".

    @property
    def name(self) -> str:
        return str(self.model_id)

    @property
    def error(self) -> str:
        """Return the error's summary and details, or an empty string if there is no error."""
        return _join_nonempty("\n", self.error_summary, self.error_details)

    @property
    def passed(self) -> bool | None:
        """Return whether no check failed, or None if no check was evaluated."""
        statuses = {check.status for check in self.checks}
        if self.error or not statuses.isdisjoint(FAILING_STATUSES):
            return False
        return True if statuses - {"skipped"} else None


class RunProblem(NamedTuple):
    """A failure of the run that belongs to no model, such as a loosened check."""

    summary: str
    config_display_path: str = ""
    line: int | None = None
    details: str = ""  # Lines that continue `summary`. They may show single rows.

    @property
    def text(self) -> str:
        return _join_nonempty("\n", self.summary, self.details)


class Provenance(NamedTuple):
    """What produced a report."""

    version: str = ""  # Of this package.
    commit: str = ""  # The repository's HEAD. Empty outside a repository.
    is_dirty: bool = False  # Tracked files differ from `commit`.


class RunResult(NamedTuple):
    """The results of one pytest run."""

    models: tuple[ModelResult, ...] = ()
    problems: tuple[RunProblem, ...] = ()
    notes: tuple[str, ...] = ()
    # One `CheckKind.NOT_LOOSENED` result per config. What makes one fail is listed in `problems`.
    config_checks: tuple[CheckResult, ...] = ()
    provenance: Provenance = Provenance()  # Only for the JSON and HTML reports.

    @property
    def checks(self) -> list[CheckResult]:
        """Return the checks of all models."""
        return [check for model in self.models for check in model.checks]

    @property
    def passed(self) -> bool | None:
        """Return whether nothing failed, or None if no check was evaluated, as when all were deselected."""
        model_outcomes = {model.passed for model in self.models}
        if self.problems or False in model_outcomes:
            return False
        return True if True in model_outcomes else None


def encode_record(record: object) -> str:
    """Return the JSON text of a result record. Other named tuples may hold it beside baselines and bytes."""
    # Unlike msgspec's encoder, this one accepts NumPy floats, NaN and the lone surrogates of file names.
    return json.dumps(record, default=lambda value: msgspec.to_builtins(value))  # Imported only if needed.


def decode_record[T](record_type: type[T], text: str) -> T:
    """Invert `encode_record`."""
    return msgspec.convert(json.loads(text), record_type)


def _join_nonempty(separator: str, *texts: str) -> str:
    return separator.join(filter(None, texts))
