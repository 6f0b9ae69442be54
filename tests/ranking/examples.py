"""Synthetic rankings, and references that share no code with the package."""

import itertools
import math

import numpy as np

METRIC_NAMES = ("ndcg", "map", "mrr", "recall", "precision", "hit_rate")


def generate_ranking(seed=0, query_count=200, max_size=30, min_size=2):
    """Return the columns of queries of unequal sizes, some without a relevant row."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(min_size, max_size + 1, query_count)
    utility = rng.normal(size=sizes.sum())
    return {
        "query": np.arange(query_count).repeat(sizes),
        "y_true": np.digitize(utility, [0.8, 1.4, 2]),
        "y_score": utility + rng.normal(size=len(utility)),
        "country": rng.choice(["de", "fr", "it", "uk"], query_count).repeat(sizes),
        "genre": rng.choice(["action", "comedy", "drama", "horror", "music"], len(utility)),
    }


def take_rows(data, row_indices):
    return {name: values[row_indices] for name, values in data.items()}


def split_queries(data):
    return [take_rows(data, data["query"] == query) for query in np.unique(data["query"])]


def compute_ordered_value(name, relevances, k=None):
    """Return a metric by its textbook definition, for `relevances` in rank order."""
    hit_ranks = [rank for rank, relevance in enumerate(relevances[:k], 1) if relevance > 0]
    if not hit_ranks:
        return 0.0
    relevant_count = sum(relevance > 0 for relevance in relevances)

    def compute_dcg(gains):
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:k], 1))

    return {
        "ndcg": compute_dcg(relevances) / compute_dcg(sorted(relevances, reverse=True)),
        "map": sum(count / rank for count, rank in enumerate(hit_ranks, 1)) / relevant_count,
        "mrr": 1 / hit_ranks[0],
        "recall": len(hit_ranks) / relevant_count,
        "precision": len(hit_ranks) / (k or len(relevances)),
        "hit_rate": 1.0,
    }[name]


def compute_query_values(name, data, k=None, score_column="y_score"):
    """Return each query's mean value over every order of its tied rows."""
    values = []
    for rows in split_queries(data):
        ties = [rows["y_true"][rows[score_column] == score].tolist() for score in np.unique(rows[score_column])[::-1]]
        orders = itertools.product(*map(itertools.permutations, ties))
        values.append(np.mean([compute_ordered_value(name, list(itertools.chain(*order)), k) for order in orders]))
    return np.array(values)
