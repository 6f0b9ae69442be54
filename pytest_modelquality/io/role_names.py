"""Proposal of roles from the usual names of columns. A role with several candidates is left to the user."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ..data.predictions import ROLES
from ..data.target import normalize_level
from .column_selection import is_index_column, normalize_name

_PREDICTED = r"pred(?:s|icted|ictions?)?|forecasts?|estimated?s?|y_?hat"
_SCORE = r"scores?|probs?|probas?|probabilit(?:y|ies)"
_TRUE = r"actuals?|true|(?:ground_)?truth|observed|targets?"
_RELEVANCE = r"rel|relevance|relevant|is_relevant"
_ID = re.compile(r"(?:.+_)?(?:id|uuid|key)")
_QUERY_ID = re.compile(r"qid|query|(?:query|user|session|request)_id")
_FORECAST_ROLES = frozendict(unique_id="series_id", ds="time", cutoff="cutoff")  # As in statsforecast and Prophet.
_INTERVAL_END = re.compile(r"(?P<model>.+)-(?P<end>lo|hi)-(?P<percent>\d\d?(?:\.\d+)?)")  # As in statsforecast.


def _compile_affix(words: str) -> re.Pattern[str]:
    """Return a pattern for one of `words`, alone or at either end of a name. Its groups hold the rest."""
    return re.compile(rf"(?:{words})(?:_(.+))?|(.+)_(?:{words})")


_PREDICTED_NAME, _SCORE_NAME, _TRUE_NAME = map(_compile_affix, (_PREDICTED, _SCORE, _TRUE))
_BARE_SCORE_NAME = re.compile(rf"(?:(?:y|model|pred|predicted)_)?(?:{_SCORE})")
_BARE_TARGET_NAME = re.compile(rf"y|y_test|labels?|class|outcome|{_RELEVANCE}")


def _normalize_words(name: str) -> str:
    """Return `name` in snake case, also from camel case and from words with dots or brackets."""
    return normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[.()]", " ", name)).strip("_")


def propose_roles(column_names: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return the column for each role that is evident from `column_names`, and that `columns` does not assign."""
    taken_names = {normalize_name(name) for names in columns.values() for name in names}
    names = {
        _normalize_words(name): name.strip()
        for name in column_names
        if not is_index_column(name) and normalize_name(name) not in (*taken_names, *ROLES)
    }
    known_roles = {*columns, *(normalize_name(name) for name in column_names if normalize_name(name) in ROLES)}
    roles: dict[str, str] = {}

    def assign_role(role: str, *candidate_lists: Sequence[str]) -> None:
        """Assign the candidate of the first list that has any, unless it has several."""
        candidates = next(filter(None, candidate_lists), ())
        if role not in known_roles and len(candidates) == 1:
            roles[role] = names.pop(candidates[0])

    def find_names(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in names if pattern.fullmatch(name)]

    if "ds" in names and "y" in names:
        for name, role in _FORECAST_ROLES.items():
            assign_role(role, [name] if name in names else [])
    predicted_names = [name for name in find_names(_PREDICTED_NAME) if not _SCORE_NAME.fullmatch(name)]
    stems = {stem for name in predicted_names if (match := _PREDICTED_NAME.fullmatch(name)) for stem in match.groups()}
    stem_names = [name for name in names if name in stems]
    assign_role("y_true", find_names(_TRUE_NAME), stem_names, find_names(_BARE_TARGET_NAME))
    is_forecast = "time" in roles
    point_names = [name for name in names if not _INTERVAL_END.fullmatch(names[name])]
    exact_names = [name for name in predicted_names if re.fullmatch(_PREDICTED, name)]
    assign_role("y_pred", exact_names, predicted_names, point_names if is_forecast else [])
    # Beside y_pred, a column such as credit_score is more likely a feature.
    has_pred = "y_pred" in roles or "y_pred" in known_roles
    assign_role("y_score", find_names(_BARE_SCORE_NAME), [] if has_pred else find_names(_SCORE_NAME))
    if re.fullmatch(_RELEVANCE, _normalize_words(roles.get("y_true", ""))):
        assign_role("query_id", find_names(_QUERY_ID))
    return roles


def propose_quantiles(column_names: Iterable[str], pred_name: str) -> dict[float, str]:
    """Return, by sorted level, the columns of the intervals of the model whose predictions are `pred_name`."""
    quantiles = {}
    for match in map(_INTERVAL_END.fullmatch, column_names):
        if match and match["model"] == pred_name:
            half_width = float(match["percent"]) / (200 if match["end"] == "hi" else -200)
            quantiles[normalize_level(0.5 + half_width)] = match[0]
    return dict(sorted(quantiles.items()))


def list_id_candidates(column_names: Sequence[str]) -> list[str]:
    """Return the columns that are named like an identifier, the shortest name first."""
    return sorted((name for name in column_names if _ID.fullmatch(_normalize_words(name))), key=len)
