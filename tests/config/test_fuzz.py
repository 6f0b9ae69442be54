"""Any input either parses or raises ModelQualityError."""

import math
import os
import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modelquality import ModelQualityError
from pytest_modelquality.config.checks import CheckSyntaxError, Condition, RegressionCheck
from pytest_modelquality.config.nodes import to_yaml_scalar
from pytest_modelquality.config.parser import parse_check
from pytest_modelquality.config.project_config import parse_config
from pytest_modelquality.config.scopes import parse_scope
from pytest_modelquality.config.settings import SETTING_READERS
from pytest_modelquality.config.tokenizer import TokenSpan
from pytest_modelquality.config.yaml_loader import parse_yaml
from pytest_modelquality.data.date_parts import DATE_PARTS
from pytest_modelquality.formatting import format_literal

fuzz_settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 300))
)

CHECKS = [
    "difference(mean(mae, by=(a, month(day)), undefined=skip), by='b c', min_rows=5) <= 1 per d",
    "quantile(ndcg@10, by=user, q=0.9) does not regress by more than 2%",
    "equalized_odds_difference(by=sex) <= 0.05",
    "recall@5 >= dummy + 0.1",
    "mae <= baseline + 5% per a, b where c >= 2026-01-31 and d is missing",
    'fbeta(beta=2, class="a b") >= 0,7 anywhere',
    "quantile_loss(q=0.9) does not regress where 'x y' != 1",
    "bias > -1_000.5e1",
    "accuracy ≥ dummy + 0.1",
    "wape <= naive * 0.9 per horizon",
    "mae <= 1 per month(day), hour('a b') where week(day) >= 2026-W05 and lag < 7 days",
    "accuracy >= 1 where row_id in (162, 'a, b', 2026-01-31) and weekday(day) not in (Sat, Sun)",
]
FILES = [
    "checks:\n  - mae <= 1 per a # why\n  - bias < 1\nwarn: [r2 > 0, bias > 0]\nbins: {a: [1, 2]}\nmargin: 5%\n",
    "checks: mae <= 1 per day\nbins: {day: [2026-01-01, 2026-07-01 10:30], lag: [12h, 7 days]}\n",
    "references: {naive: a, old: {y_score: [b, c]}}\nchecks:\n- f1 >= old * 1.1\n",
    "columns: {y_score: [a, b]}\nmodels:\n  a: &x\n    checks:\n    - 'f1 >= .5'\n    classes: [a, b]\n  b: *x\n",
]
WORDS = re.findall(
    r"\S+",
    "per where and or is not in missing anywhere baseline dummy by nan 1e308 1e999 10,000 0 r2 ² ٣ İ "
    "@ @0 @1e99 by= mean( ratio( undefined=skip naive y_pred y_score month( in( week(a) 2026-W53 2026-02-30 7d",
)
SYMBOLS = [
    *" \t\n\r\0\x85\u2028\ufeff\\\"'`“”()[]{}<>=!≤≥≠%+-−*&|#:,.?~_",
    ": ",
    " #",
    "- ",
    "\n  ",
    "---",
    "\\U00110000",
]
fragments = st.one_of(st.sampled_from(SYMBOLS), st.sampled_from(WORDS), st.sampled_from(WORDS).map(" {} ".format))
texts = st.lists(fragments | st.text(max_size=3), max_size=5).map("".join)
values = st.recursive(
    st.sampled_from([*WORDS, "", "y_true", "mae <= 1", "min", "checks", "-1", "000"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | st.tuples(inner, inner).map(lambda pair: "{{{}: {}}}".format(*pair))
    ),
    max_leaves=5,
)


@st.composite
def mutate_text(draw, originals):
    text = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(fragments | texts) + text[start + draw(st.integers(0, 8)) :]
    return text


def assert_valid_or_located_error(data):
    try:
        assert all(model.checks for model in parse_config(data, Path("metrics.yml"), "metrics.yml").models)
    except ModelQualityError as error:
        message, code = str(error), error.code
    else:
        return
    assert code
    assert message.startswith("metrics.yml:")
    assert message.replace("\n", "").isprintable()


@fuzz_settings
@given(mutate_text(CHECKS) | texts)
def test_check_parses_or_has_a_valid_correction(text):
    try:
        check = parse_check(text, Path(), ["naive"])
    except CheckSyntaxError as error:
        check = parse_check(error.correction or CHECKS[0], Path(), ["naive"])
    assert isinstance(check, RegressionCheck) or (
        math.isfinite(check.limit.amount) and 0 < check.limit.factor < math.inf
    )


@fuzz_settings
@given(
    mutate_text(FILES).map(str.encode)
    | mutate_text(CHECKS).map(lambda text: f"checks:\n- {text}".encode())
    | st.binary()
)
def test_file_parses_or_has_a_located_error(data):
    assert_valid_or_located_error(data)


@fuzz_settings
@given(
    st.dictionaries(
        st.sampled_from([*SETTING_READERS, "checks", "warn", "models", "r2"]), values, min_size=1, max_size=2
    )
)
def test_setting_parses_or_has_a_located_error(entries):
    assert_valid_or_located_error(
        "\n".join(f"{k}: {v}" for k, v in ({"checks": "mae <= 1"} | entries).items()).encode()
    )


columns = texts | st.builds("{}({})".format, st.sampled_from(DATE_PARTS), texts)
literals = texts | st.text(max_size=8)
numbers = st.floats(allow_nan=False, allow_infinity=False).map(format_literal)
member_lists = st.lists(literals, min_size=1, max_size=3, unique=True).map(tuple)
conditions = st.one_of(
    st.builds(Condition, columns, st.sampled_from(["=", "!="]), st.none() | literals, st.just(())),
    st.builds(Condition, columns, st.sampled_from(["<", ">="]), numbers, st.just(())),
    st.builds(Condition, columns, st.sampled_from(["in", "not in"]), st.none(), member_lists),
)


@fuzz_settings
@given(st.lists(conditions, min_size=1, max_size=3).map(tuple))
def test_formatted_conditions_round_trip(segment):
    text = " and ".join(map(str, segment))
    assert text.isprintable()
    assert parse_scope(TokenSpan.from_text(f"where {text}")).where == segment
    check = f"mae <= 1 where {text}"
    assert parse_check(check, Path()).scope.where == segment
    assert parse_yaml(f"- {to_yaml_scalar(check)}").value[0].value == check
