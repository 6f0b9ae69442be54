from functools import partial

from tests.ranking.examples import METRIC_NAMES, compute_query_values, generate_ranking

_DATA, _SETTINGS = generate_ranking(query_count=30, max_size=7), {"columns": {"query_id": "query"}}
EXAMPLES = {"distinct": (_DATA, _SETTINGS), "tied": (_DATA | {"y_score": _DATA["y_score"].round()}, _SETTINGS)}


def _compute_mean(name, k, data, **_):
    return compute_query_values(name, data, k).mean()


REFERENCES = {
    f"{name}(k={k})" if k else name: partial(_compute_mean, name, k) for name in METRIC_NAMES for k in (2, 5, None)
}
