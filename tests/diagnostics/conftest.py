import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.diagnostics import diagnosis
from pytest_modelquality.diagnostics.findings import Findings


@pytest.fixture
def diagnose(monkeypatch):
    """Return a function with the signature of `evaluate` that returns the findings behind the report."""
    find_causes, recorded_findings = diagnosis.find_causes, []

    def record_findings(inputs):
        recorded_findings.append(find_causes(inputs))
        return recorded_findings[-1]

    def diagnose_predictions(predictions, *checks, **settings):
        report = evaluate(predictions, *checks, **settings).to_dict()
        findings = recorded_findings.pop() if recorded_findings else Findings()
        assert [cause["kind"] for cause in report["causes"]] == [cause.kind for cause in findings.causes]
        assert len(report["observations"]) == len(findings.observations)
        assert all(cause["text"] and cause["evidence"] and cause["hint"] for cause in report["causes"])
        return findings

    monkeypatch.setattr(diagnosis, "find_causes", record_findings)
    return diagnose_predictions
