"""The result records, and their transfer between processes."""

import math
from typing import NamedTuple

import numpy as np
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.baselines.serialization import Baseline, PredictionFileInfo
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.results import CauseKind, CheckKind, ModelResult, decode_record, encode_record


class Envelope(NamedTuple):
    result: ModelResult
    baseline: Baseline | None
    files: dict[str, bytes]


@pytest.mark.parametrize("field", ["error_summary", "error_details"])
def test_model_with_error_and_no_checks_fails(field):
    assert ModelResult(ModelId("price"), **{field: "no rows"}).passed is False


def test_encoded_record_decodes_to_equal_typed_record():
    rng = np.random.default_rng(0)
    y = rng.uniform(100, 300, 200)
    data = Predictions(y, y + 50 + rng.normal(size=200), features={"shop": np.arange(200) % 2})
    result = evaluate(data, "mae <= 5 per shop").result._replace(
        model_id=ModelId("price", "small"), source="\udcff.csv", plots={"x": [np.float64(1), math.inf]}
    )
    baseline = Baseline("regression", 200, "f", {"mae": 1.0}, PredictionFileInfo("a-000000000000.npz", "0", ("a",)))
    envelope = Envelope(result, baseline, {"a": b"\0\xff"})

    decoded = decode_record(Envelope, encode_record(envelope))

    assert decoded == envelope
    assert decoded.result.name == "price[small]"
    assert decoded.result.checks[0].kind is CheckKind.DECLARED
    assert decoded.result.diagnosis.causes[0].kind is CauseKind.BIAS
