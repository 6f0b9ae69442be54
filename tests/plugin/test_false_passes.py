"""Ways in which a run might exit 0 without having evaluated the declared checks."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.run_messages import format_run_message


def format_fixture(body, arguments="", parameters=""):
    return f"@pytest.fixture({arguments})\ndef predictions({parameters}):\n    " + body.replace("\n", "\n    ")


PASSING_FIXTURE = format_fixture("return train()") + "\n"
ADD_MARK_HOOK = (
    "def pytest_collection_modifyitems(items):\n    for item in items:\n        item.add_marker(pytest.mark.{})\n"
)
SKIPPING_CONFTESTS = {
    "skip": format_fixture("pytest.skip('no data')"),
    "importorskip": format_fixture("pytest.importorskip('no_such_module')"),
    "unittest": format_fixture("import unittest\nraise unittest.SkipTest('no data')"),
    "mark": PASSING_FIXTURE + ADD_MARK_HOOK.format("skip(reason='slow')"),
    "parameter": format_fixture("return train()", "params=[pytest.param(1, marks=pytest.mark.skip)]"),
    "autouse": PASSING_FIXTURE + "@pytest.fixture(autouse=True)\ndef guard():\n    pytest.skip('no GPU')",
    "no parameters": format_fixture("return train()", "params=[]"),
}


@pytest.mark.parametrize("kind", SKIPPING_CONFTESTS)
def test_skip_fails_unless_optional(project, kind):
    project.write_conftest(SKIPPING_CONFTESTS[kind])
    result = project.run_with_report()
    assert (result.ret, result.statuses, result.report["passed"]) == (1, ["error"] * 2, False)
    assert "optional: true" in result.output
    assert ("(no data)" in result.output) == (kind in ("skip", "unittest"))
    project.write_config("mae <= 5", "r2 >= 0.9", optional="true")
    result = project.run_with_report()
    assert (result.ret, result.statuses, result.report["passed"]) == (0, ["skipped"] * 2, None)
    assert "2 skipped" in result.output


@pytest.mark.parametrize(
    "conftest",
    [
        format_fixture("return train(offset=30)") + "\n" + ADD_MARK_HOOK.format("xfail"),
        PASSING_FIXTURE + ADD_MARK_HOOK.format("xfail(run=False)"),
        format_fixture("pytest.xfail('known')"),
        format_fixture("raise KeyError('model')") + "\n" + ADD_MARK_HOOK.format("xfail"),
    ],
)
def test_xfail_counts_as_failure(project, conftest):
    project.write_conftest(conftest)
    project.write_config("mae <= 5", optional="true")
    result = project.run_with_report()
    assert (result.ret, result.report["passed"]) == (1, False)


def test_hook_that_turns_failures_into_passes_does_not_change_exit_code(project):
    project.write_conftest(
        format_fixture("return train(offset=30)")
        + """
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
    )
    assert project.run_pytest("--model-quality").ret == 1


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_fixture_that_raises_is_run_once_and_shows_its_traceback(project, workers):
    project.write_conftest(format_fixture("train()\nraise KeyError('weights.bin')"))
    result = project.run_with_report(*workers)
    assert (result.ret, result.statuses, project.pop_training_count()) == (1, ["error", "error"], 1)
    assert result.output.count("raise KeyError") == 1
    assert "KeyError" in result.report["models"][0]["error"]


@pytest.mark.parametrize("exit_statement", ["pytest.exit('enough', returncode=0)", "raise SystemExit(0)"])
def test_exit_with_code_0_fails(project, exit_statement):
    project.write_conftest(format_fixture(exit_statement))
    result = project.run_with_report()
    assert (result.ret, result.report["passed"]) == (1, False)


def test_crashed_worker_fails_run(project):
    project.write_conftest(format_fixture("import os\nos._exit(0)"))
    result = project.run_with_report("-n", "2")
    assert result.ret != 0
    assert result.report["passed"] is False


def test_crashed_process_invalidates_previous_report(project):
    assert project.run_with_report().report["passed"] is True
    project.write_conftest(format_fixture("import os\nos._exit(0)"))
    assert project.run_with_report(in_subprocess=True).report["passed"] is False


def test_usage_or_collection_error_invalidates_previous_report(project):
    assert project.run_with_report().report["passed"] is True
    project.write_file("test_broken.py", "import no_such_module")
    assert project.run_with_report().report["passed"] is False
    project.write_config("mae <=")
    assert "metrics.yml:2" in project.run_with_report().report["problems"][0]["text"]


@pytest.mark.parametrize("consumer", ["list", "next"])
@pytest.mark.parametrize("batches", ["(train(offset=offset) for offset in (90, 0))", "map(train, (90, 0))"])
def test_iterator_consumed_by_another_test_is_error(project, consumer, batches):
    project.write_conftest(format_fixture(f"return {batches}", "scope='session'"))
    project.write_file("test_first.py", f"def test_first(predictions):\n    assert {consumer}(predictions)")
    result = project.run_with_report()
    assert (result.ret, result.statuses) == (1, ["error", "error"])
    assert [error.code for error in result.model_errors] == ["iterator_already_used"]


@pytest.mark.parametrize("scope", ["function", "session"])
def test_fixture_that_yields_each_batch_is_explained_and_not_recorded(project, scope):
    project.write_conftest(format_fixture("for offset in (0, 90):\n    yield train(offset=offset)", f"scope='{scope}'"))
    result = project.run_with_report("--model-quality-update")
    assert (result.ret, result.statuses) == (1, ["error", "error"])
    assert result.report["models"][0]["error"] == format_run_message(Reason("fixture_yields_twice"))
    assert "update_blocked_by_second_yield" in result.reason_codes
    assert not (project.path / "metrics.baseline.json").exists()


def test_fixture_with_one_yield_runs_its_teardown(project):
    project.write_conftest(format_fixture("yield iter([train(), train()])\nprint('CLEANED')"))
    result = project.run_with_report("-s")
    assert (result.ret, result.report["models"][0]["rows"]) == (0, 800)
    assert "CLEANED" in result.output


def test_collect_ignore_glob_does_not_disable_checks(project):
    project.write_conftest(format_fixture("return train(offset=30)") + "\ncollect_ignore_glob = ['*.yml']")
    project.run_pytest("--model-quality").assert_outcomes(failed=2)


def test_reruns_do_not_retrain(project):
    project.write_conftest(format_fixture("return train(offset=0 if (ROOT / 'trainings').exists() else 30)"))
    result = project.run_with_report("--reruns", "2", in_subprocess=True)
    assert (result.ret, result.statuses, project.pop_training_count()) == (1, ["failed", "failed"], 1)
    assert "Worst rows" in result.output


def test_timeout_is_error(project):
    project.write_conftest(format_fixture("import time\ntime.sleep(30)"))
    result = project.run_with_report("--timeout=1", in_subprocess=True)
    assert (result.ret, result.statuses) == (1, ["error", "error"])


def test_coverage_and_random_order_keep_outcomes(project):
    pytest.importorskip("pytest_randomly")
    project.write_config("mae <= 1", "r2 >= 0.5", "rmse <= 9")
    result = project.run_with_report("--cov=.", "-p", "randomly", "-p", "no:cacheprovider", in_subprocess=True)
    assert (result.ret, result.statuses, project.pop_training_count()) == (1, ["failed", "passed", "passed"], 1)


def test_run_without_terminal_plugin_still_fails(project):
    project.set_parameters(offset=30)
    command = [sys.executable, "-m", "pytest", "-p", "no:terminal", "-p", "no:xdist", "--model-quality-report=out.json"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 1
    assert json.loads((project.path / "out.json").read_text())["models"][0]["passed"] is False


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_sigint_stops_stream_and_records_no_baseline(project):
    project.write_conftest(
        format_fixture("import itertools\nreturn (train(row_count=70_000) for _ in itertools.count())")
    )
    command = [sys.executable, "-m", "pytest", "--model-quality-update"]
    # A shell's background job, as a CI run may be, starts with SIGINT ignored.
    enable_sigint = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=enable_sigint) as process:
        try:
            # Wait for several batches, because Python discards an interrupt during an import's cleanup.
            batches = project.write_file("trainings", "")
            while batches.stat().st_size < 5 and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            output = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert process.returncode == 2
    assert format_run_message(Reason("update_blocked_by_interruption")) in output
    assert not (project.path / "metrics.baseline.json").exists()


def test_uncollected_checks_fail_run(project):
    project.write_file("test_other.py", "def test_other(): pass")
    project.write_conftest(
        PASSING_FIXTURE + "def pytest_pycollect_makeitem(name):\n    return None if name.startswith('test') else []"
    )
    result = project.run_pytest("--model-quality")
    assert result.ret == 1
    assert result.get_parameters("checks_not_collected")["models"] == ["metrics.yml::predictions"]


def test_checks_run_under_custom_collection_settings(project):
    settings = "collect_imported_tests = false\npython_functions = spec_*\nfilterwarnings = error::RuntimeWarning\n"
    project.write_file("pytest.ini", f"[pytest]\n{settings}")
    project.run_pytest("--model-quality", "--strict-markers", "--doctest-glob=*.yml").assert_outcomes(passed=2)


def test_root_conftest_import_error_invalidates_previous_report(project):
    assert project.run_with_report().report["passed"] is True
    project.write_file("conftest.py", "import no_such_module")
    assert project.run_with_report().report["passed"] is False


def test_second_yield_in_dependency_blocks_update(project):
    batches = "@pytest.fixture(scope='session')\ndef batch():\n    yield train()\n    yield train()\n"
    project.write_conftest(batches + format_fixture("return batch", parameters="batch"))
    project.write_file("test_last.py", "def test_last(): pass")
    assert project.run_pytest("--model-quality-update", "metrics.yml", "test_last.py").ret == 1
    assert not (project.path / "metrics.baseline.json").exists()


def test_invalid_predictions_fail_every_item_and_unstarted_generator_passes(project):
    project.write_conftest(format_fixture("return [1, 2], [1, float('nan')]"))
    project.run_pytest("--model-quality").assert_outcomes(failed=2)
    project.write_conftest(format_fixture("return (train() for _ in range(2))", "scope='session'"))
    project.run_pytest("--model-quality").assert_outcomes(passed=2)


def test_started_generator_from_dependency_is_error(project):
    source = (
        "@pytest.fixture(scope='session')\ndef source():\n    return (train(offset=offset) for offset in (90, 0))\n"
    )
    project.write_conftest(source + format_fixture("return source", parameters="source"))
    project.write_file("test_first.py", "def test_first(source):\n    assert next(source)")
    assert project.run_with_report().statuses == ["error", "error"]
