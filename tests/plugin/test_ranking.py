"""A ranker with a stored baseline, through real pytest runs. The data is synthetic."""

import pytest

from tests.test_docs import ROOT, find_code_blocks

FIXTURE = """
from pytest_modelquality import Predictions

def rank_items(noise=1.0, seeds=(0,), first_query=0, query_size=20, with_ids=True):
    rng = np.random.default_rng(0)
    utility, error = rng.normal(size=(2, 8000))
    row_ids = np.arange(6000) + 20 * first_query
    for seed in seeds:
        score = utility + noise * error + np.random.default_rng(seed + 1).normal(0, 0.1, 8000)
        yield Predictions(
            utility[row_ids] > 1,
            y_score=score[row_ids],
            query_id=row_ids // query_size,
            row_id=row_ids if with_ids else None,
            run_id=seed if len(seeds) > 1 else None,
        )

@pytest.fixture
def predictions():
    return rank_items(**read_parameters())
"""


@pytest.fixture
def ranker(empty_project):
    empty_project.write_conftest(FIXTURE)
    return empty_project


def run_checks(project, **parameters):
    project.set_parameters(**parameters)
    return project.run_with_report("--model-quality")


@pytest.mark.parametrize("seeds", [[0], [0, 1, 2]])
def test_stored_baseline_separates_retraining_from_a_worse_ranker(ranker, seeds):
    ranker.write_config("ndcg@10 does not regress", "recall@5 >= baseline - 0.03", keep_predictions="true")
    ranker.set_parameters(seeds=seeds)
    assert ranker.run_pytest("--model-quality-update").ret == 0
    new_seeds = [seed + 10 for seed in seeds]
    assert run_checks(ranker, seeds=new_seeds).statuses == ["passed", "passed"]
    assert run_checks(ranker, seeds=new_seeds, noise=1.5).statuses == ["failed", "failed"]


@pytest.mark.parametrize("with_ids", [True, False])
def test_other_queries_on_the_same_rows_are_changed_rows(ranker, with_ids):
    ranker.write_config("recall@5 >= baseline")
    ranker.set_parameters(with_ids=with_ids)
    ranker.run_pytest("--model-quality-update")
    assert run_checks(ranker, with_ids=with_ids).statuses == ["passed"]
    run = run_checks(ranker, with_ids=with_ids, query_size=10)
    assert (run.statuses, run.check_reason_codes) == (["failed"], ["rows_changed"])


def test_min_overlap_compares_the_shared_queries(ranker):
    ranker.write_config("ndcg@10 does not regress", keep_predictions="true", min_overlap="80%")
    ranker.run_pytest("--model-quality-update")
    run = run_checks(ranker, first_query=30)
    assert (run.statuses, run.run_result.models[0].row_overlap[:3]) == (["passed"], (5400, 600, 600))
    assert run.run_result.checks[0].value == run.run_result.checks[0].baseline
    assert run_checks(ranker, first_query=30, noise=1.5).statuses == ["failed"]
    assert run_checks(ranker, query_size=10).check_reason_codes == ["overlap_too_small"]


def test_initial_config_passes_and_catches_a_worse_ranker(ranker):
    assert ranker.run_pytest("--model-quality-init").ret == 0
    run = run_checks(ranker)
    assert [check.text.split()[0] for check in run.run_result.checks] == ["ndcg@10", "recall@10", "mrr"]
    assert run.statuses == ["passed"] * 3
    assert run_checks(ranker, noise=2).statuses == ["failed"] * 3


def test_documented_example_passes_and_names_a_reversed_ranking(empty_project):
    conftest, config, cause = (
        find_code_blocks(ROOT / "docs/ranking.md", kind)[0] for kind in ("python", "yaml", "text")
    )
    empty_project.write_file("conftest.py", conftest)
    empty_project.write_file("metrics.yml", config)
    assert empty_project.run_pytest("--model-quality-update").ret == 0
    assert run_checks(empty_project).statuses == ["passed"] * 3
    empty_project.write_file("conftest.py", conftest.replace("= Ridge()", "= -Ridge()"))
    run = run_checks(empty_project)
    assert run.statuses == ["failed"] * 3
    assert " ".join(cause.split()) in run.output
