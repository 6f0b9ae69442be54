"""Formatting of the diagnosis: likely causes, their evidence, and the error tables."""

from ...diagnostics.findings import Findings
from ...results import Diagnosis
from .formatter import format_cause, format_reason


def format_findings(findings: Findings) -> Diagnosis:
    return Diagnosis(tuple(map(format_cause, findings.causes)), tuple(map(format_reason, findings.observations)))
