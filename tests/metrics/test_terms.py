"""The structural identity of terms."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from pytest_modelquality.data.batch import ModelOutput
from pytest_modelquality.metrics import losses
from pytest_modelquality.metrics.terms import ERROR, MetricInput, Term

TERMS = [
    ERROR,
    losses.RELATIVE_ERROR,
    losses.LOG_ERROR,
    Term(losses.compute_huber_loss, (1.0,)),
    Term(losses.compute_huber_loss, (2.0,)),
    Term(losses.compute_huber_loss, (2.0, 2.0)),
    Term(losses.compute_pinball_loss, (1.0,)),
]


def _compute_error(rows):
    """Return the negated error, under the same function name as `ERROR`."""
    return rows.y - rows.pred


def test_terms_are_equal_only_with_the_same_function_and_arguments():
    assert len(set(TERMS)) == len(TERMS)
    assert {Term(term.function, term.arguments) for term in TERMS} == set(TERMS)


def test_functions_with_the_same_name_do_not_alias():
    rows = MetricInput(np.array([1.0]), ModelOutput(np.array([4.0])))
    assert ERROR.function.__name__ == _compute_error.__name__
    assert (rows[ERROR][0], rows[Term(_compute_error)][0]) == (3, -3)


def test_lambdas_and_closures_are_rejected():
    def get_target(rows):
        return rows.y

    for function in (get_target, lambda rows: rows.y):
        with pytest.raises(TypeError, match="module level"):
            Term(function)


def test_terms_keep_their_identity_and_order_in_another_process():
    script = (
        "import pickle, sys; from pytest_modelquality.metrics.terms import Term;"
        "terms = {Term(t.function, t.arguments, t.domain) for t in pickle.load(sys.stdin.buffer)};"
        "pickle.dump(sorted(terms), sys.stdout.buffer)"
    )
    process = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(TERMS), capture_output=True, check=True)
    restored_terms = pickle.loads(process.stdout)
    assert restored_terms == sorted(TERMS)
    assert {term: term.domain for term in restored_terms} == {term: term.domain for term in TERMS}
