"""The text of run-level notes and problems: baseline updates, comparisons with a revision, and the pytest session."""

from typing import Any
lazy from html import escape

from ..formatting import count_distinguishing_digits, format_count, format_list, format_value
from ..reasons import Reason
lazy from .baseline_changes import describe_update
lazy from .loosening_messages import format_loosening

# `str.format` templates by reason code. A list parameter is joined, and a `Reason` parameter is formatted in turn.
TEMPLATES = frozendict(
    # Any run.
    error="{summary}",
    run_unfinished="The run did not finish.",
    report_written="Wrote {path}",
    job_summary_not_written="The job summary cannot be written: {os_error}.",
    models_disabled="Not run, because of `enabled: false` in {config}: {models}.",
    investigation_failed="Warning: {step} raised {exception}. No check's outcome is affected.",
    # The comparison with a revision.
    merge_base_used="Compared with {commit}, the merge base of HEAD and {revision}.",
    config_added="{revision} has no {config}, so its checks are compared with none.",
    config_not_comparable="The checks at {revision} cannot be compared with the current ones: {summary}",
    config_removed="Since {revision}, {config} was removed or renamed.",
    config_excluded_by_project=(
        "{revision} has {config}, which did not run: `addopts`, `norecursedirs` or a conftest.py excludes it. "
        "To exclude it on purpose, pass --ignore on the command line or set `enabled: false` in it."
    ),
    configs_not_requested="{revision} also has {configs}, which this run excludes.",
    submodule_commit_missing=(
        "The submodule {submodule} lacks the commit that {revision} records, so its configs cannot be compared. "
        "Fetch that commit, or pass --ignore on the command line if it has no config."
    ),
    submodule_not_checked_out="The submodule {submodule} is not checked out, so no config in it was run or compared.",
    submodule_removed="Since {revision}, the submodule {submodule} was removed, with any config in it.",
    parameter_removed="Since {revision}, the model {model} was removed or renamed.",
    baseline_loosened="No plain update produces the baseline of {model} from the one at {revision}: {change}.",
    baseline_deleted="it was deleted",
    prediction_file_modified="{file} is missing or was modified",
    disabled_model_recorded="the model has `enabled: false`",
    format_downgraded="it has an older format",
    recorded_with_baseline_columns="it was recorded with a supplied baseline",
    predictions_added="it has predictions, although `keep_predictions` is off",
    predictions_removed="it has no predictions, although `keep_predictions` is on",
    builtin_overridden="{metric} was the built-in metric there, and a user's metric now takes its place",
    value_removed="it has no value for {metric}",
    recorded_on_other_rows="it was recorded on other rows or settings than those of this run",
    value_not_reproduced="it has {metric} = {value}, and its predictions give {reference}",
    stored_predictions_fail="its predictions fail `{check}`",
    best_value_lost="its best {metric} since the last accept is {value} instead of {reference}",
    baseline_unverifiable="its predictions cannot be evaluated ({summary})",
    changes_accepted=(
        "Changes since {revision} are accepted, so the checks use the working tree's baseline. "
        "The metrics show the values of {revision} as their baseline."
    ),
    baseline_only_in_working_tree=(
        "{revision} has no baseline for this model; the working tree's is used. "
        "The evaluation rows were not compared with those of {revision}."
    ),
    baseline_nowhere=(
        "Neither {revision} nor the working tree has a baseline for this model. "
        "The evaluation rows were not compared with those of {revision}."
    ),
    accepted="Accepted: {problem}",
    how_to_accept="If that is intended, a reviewer can allow it with --model-quality-accept.",
    # Baseline updates.
    baseline_rejected="{model} was not recorded: {rejection}.",
    evaluation_failed="it could not be evaluated",
    check_not_passed="`{check}` does not pass",
    worse_than_baseline="it is worse than the baseline",
    worse_than_last="{metric} is {value} against the baseline's {reference}, worse than `{check}` allows",
    worse_than_best=(
        "{metric} is {value} against {reference}, the best value since the last accept, worse than `{check}` allows"
    ),
    history_changed="the history has changed, so its {metric} cannot be compared with the stored one",
    quantile_levels_changed="its quantile levels have changed, so its {metric} cannot be compared with the stored one",
    zero_error="it has no error at all and the baseline had some, which suggests target leakage",
    anywhere_columns_removed="it lacks a column that `anywhere` used for the baseline ({columns})",
    model_not_run="{model} did not run, so its baseline is unchanged.",
    commit_files="Commit {paths}.",
    stale_baselines_dropped="Dropped {models} from {baseline_file}, which {config} no longer has.",
    stale_baselines_kept="{baseline_file} still has {models}, which {config} lacks. --model-quality-accept drops it.",
    update_blocked_by_interruption="No baseline was recorded, because the run did not finish.",
    update_blocked_by_second_yield="No baseline was recorded, because a fixture yields more than once.",
    # The initial config.
    initial_config_written="Wrote {config}, with {checks}. Now run: pytest --model-quality",
    initial_config_ambiguous="{config} was not written: the fixture has parameters. Select one with -k.",
    initial_config_unavailable=(
        "{config} was not written, because the predictions could not be evaluated. If they need settings such as "
        "`columns`, put those in {config} and run this again: it appends the checks."
    ),
    initial_config_changed="{config} was not written, because it changed during the run.",
    settings_inferred="Inferred from the file: {options}",
    no_checks_given='Nothing was checked. Add a check, such as "{check}".',
    initial_config_not_written="{config} cannot be written: {os_error}.",
    # The pytest session.
    run_interrupted="The run was interrupted.",
    checks_not_collected="The checks of {models} were not collected.",
    all_checks_deselected="Every check was deselected, so nothing was compared with {revision}.",
    checks_deselected_by_project=(
        "`addopts`, a conftest.py or a plugin deselected {node_ids}. "
        "With --model-quality-against, only the command line may deselect checks."
    ),
    model_disabled="`enabled: false` in {config}",
    check_deselected="Deselected.",
    check_not_run="It did not run.",
    check_skipped=(
        "The check was skipped ({skip_reason}), so nothing was checked. "
        "To allow that, add `optional: true` to {config}."
    ),
    pytest_phase_failed="pytest's {phase} phase failed.",
    same_rows_check="same evaluation rows as the revision",
    fixture_yields_twice=(
        "The fixture yields more than once, and pytest passes on only the first value, so only the first batch was "
        "evaluated. Return an iterator instead: define a generator function inside the fixture, and return its result."
    ),
)


def format_run_message(reason: Reason) -> str:
    """Return the text of a run-level note or problem."""
    parameters = reason.parameters
    match reason.code:
        case "config_loosened":
            return format_loosening(parameters["loosening"], parameters["revision"], parameters["has_named_models"])
        case "baseline_recorded":
            changes = describe_update(parameters["previous"], parameters["current"], parameters["metrics"])
            return f"Recorded {parameters['model']} in {parameters['baseline_file']}: {changes}."
        case "fixture_source":
            return " at ".join(filter(None, [f"fixture {parameters['fixture']}", parameters["location"]]))
        case "checks_unfinished":
            return f"The run ended before {format_count(parameters['count'], 'selected check')} could finish."
        case "baseline_loosened":
            hint = f"To start again, restore it from {parameters['revision']} and run pytest --model-quality-update."
            return f"{_format_template(reason)} {hint}"
        case "accepted" if isinstance(problem := parameters["problem"], Reason) and problem.code == "baseline_loosened":
            return _format_template(Reason("accepted", {"problem": _format_template(problem)}))  # Without the hint.
        case "baseline_rejected" if _is_acceptable(parameters["rejection"]):
            return f"{_format_template(reason)} If that is intended, add --model-quality-accept."
        case _:
            return _format_template(reason)


def _is_acceptable(rejection: object) -> bool:
    return isinstance(rejection, Reason) and rejection.code not in ("evaluation_failed", "check_not_passed")


def _format_template(reason: Reason) -> str:
    parameters = reason.parameters
    texts = {name: _format_parameter(value) for name, value in parameters.items()}
    if (is_percent := parameters.get("is_percent")) is not None:
        digits = count_distinguishing_digits(parameters["value"], parameters["reference"], is_percent)
        texts |= {name: format_value(parameters[name], is_percent, digits) for name in ("value", "reference")}
    return TEMPLATES[reason.code].format_map(texts)


def _format_parameter(value: Any) -> str:
    if isinstance(value, Reason):
        return format_run_message(value)
    return format_list(value) if type(value) in (list, tuple) else str(value)


def render_unfinished_html(message: str) -> str:
    """Return the page of a run without results. It needs no `html` extra, whose absence may be the problem."""
    return (
        '<!doctype html><meta charset="utf-8"><title>Model quality</title>'
        f"<h1>Not checked</h1><p>{escape(message)}</p>\n"
    )
