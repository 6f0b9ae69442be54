"""The arguments of `modelquality`, with one option per role and per key of metrics.yml."""

import argparse
from pathlib import Path
from typing import Any, NoReturn, override

from ..config.settings import SETTING_READERS
from ..data.predictions import ALL_ROLES
from ..exceptions import ModelQualityError

_ROLE_HELP = frozendict(
    y_true="the targets",
    y_pred="the predicted values or labels",
    y_score="the scores: one column, or one per class",
    sample_weight="each row's weight",
    row_id="what identifies a row; `compare` pairs rows by it",
    baseline_pred="an earlier model's predictions",
    baseline_score="an earlier model's scores",
    cluster_id="groups of rows that are not independent, such as a customer",
    run_id="the training run",
    series_id="a forecast's series",
    time="a forecast's time",
    cutoff="the last time that the forecaster saw",
    query_id="a ranking's query",
    y_quantiles="quantile forecasts, as 0.1=q10,0.9=q90",
    baseline_quantiles="an earlier model's quantile forecasts",
)
# The metavar and the help of each key. The other keys concern fixtures and stored baselines.
_SETTING_HELP = frozendict(
    task=("TASK", "regression, classification, multilabel or ranking"),
    positive=("LABEL", "the class to detect"),
    threshold=("NUMBER", "the score from which the positive class is predicted"),
    classes=("A,B", "the classes, in the order of the score columns"),
    margin=("PERCENT", "how much worse `does not regress` allows (default: 5%%)"),
    min_rows=("COUNT", "leave out smaller segments"),
    min_overlap=("PERCENT", "compare on the shared rows, if this much of the old rows remains"),
    bins=("COLUMN=EDGE,EDGE", "the edges of a column's segments; may be repeated"),
    references=("NAME=COLUMN", "another model's predictions, for limits such as `naive * 0.9`"),
    baseline_file=("FILE", "an earlier model's predictions"),
    history_file=("FILE", "the earlier targets of a forecast's series"),
    date_format=("FORMAT", "a strptime format, such as %%d/%%m/%%Y"),
    decimal=("MARK", "the decimal separator: point or comma"),
    encoding=("NAME", "the encoding of text files (default: utf-8)"),
)
_LIST_KEYS = ("classes",)
_MAPPING_KEYS = ("bins", "references", "y_quantiles", "baseline_quantiles")
_FILE_HELP = "CSV, TSV, Excel, Parquet, Arrow or JSON; also a directory or a quoted glob"
_EXIT_CODES = "Exit codes: 0 nothing failed, 1 a check failed or the input is invalid, 2 interrupted, 4 wrong usage."
_EXAMPLES = """examples:
  modelquality check predictions.csv "mae <= 10000" "mape <= 8% per region"
  modelquality compare old.csv new.csv --report=comparison.html
  modelquality init predictions.csv --y-true=price --y-pred=estimate
  modelquality history"""


class _Parser(argparse.ArgumentParser):
    @override
    def error(self, message: str) -> NoReturn:
        raise ModelQualityError(f"{message}. See: {self.prog} --help", code="invalid_arguments")


def format_option(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "modelquality",
        description="Check a model's predictions, and say why they got worse.",
        epilog=f"{_EXAMPLES}\n\n{_EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def add_command(name: str, usage: str, description: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            usage=f"%(prog)s {usage} [options]",
            help=description.partition(". ")[0].removesuffix("."),
            description=description,
            epilog=_EXIT_CODES,
            allow_abbrev=False,
        )
        command.add_argument(
            "--import",
            dest="imports",
            action="append",
            default=[],
            metavar="MODULE",
            help="a module or .py file that defines your own metrics; may be repeated",
        )
        return command

    check = add_command("check", "FILE [CHECK ...]", "Print the metrics of a file, and run the checks.")
    check.add_argument("file", metavar="FILE", help=_FILE_HELP)
    compare = add_command(
        "compare",
        "OLD NEW [CHECK ...]",
        "Compare a new model's predictions with an old one's. Without a CHECK, the task's main metric must not "
        "regress, overall or in any segment of a feature.",
    )
    compare.add_argument("old_file", metavar="OLD", help=f"the champion's predictions: {_FILE_HELP}")
    compare.add_argument("file", metavar="NEW", help="the challenger's predictions, with the same column names")
    for command in (check, compare):
        command.add_argument("checks", nargs="*", metavar="CHECK", help='as in metrics.yml, such as "mae <= 10000"')
        command.add_argument("--warn", action="append", default=[], metavar="CHECK", help="a check that only warns")
        command.add_argument(
            "--report", action="append", default=[], type=Path, metavar="PATH", help="write a .json, .md or .html file"
        )
        command.add_argument("-v", "--verbose", action="count", default=0, help="tabulate all metrics")
        command.add_argument("-q", "--quiet", action="count", default=0, help="print less")
    init = add_command("init", "FILE", "Write a metrics.yml for a file, with limits that its predictions pass.")
    init.add_argument("file", metavar="FILE", help=_FILE_HELP)
    history = add_command("history", "[MODEL]", "Show each checked metric over the commits that changed the baseline.")
    history.add_argument("model", nargs="?", metavar="MODEL", help="a name under `models` (default: all)")
    for command in (init, history):
        command.add_argument("--config", type=Path, metavar="PATH", help="the config (default: metrics.yml)")
    for command in (check, compare, init):
        _add_setting_options(command, excluded_key="baseline_file" if command is compare else "")
    return parser


def _add_setting_options(command: argparse.ArgumentParser, excluded_key: str) -> None:
    roles = command.add_argument_group(
        "roles", "Each names a column, or several with commas. Usual names, such as actual and predicted, need none."
    )
    for role in ALL_ROLES:
        roles.add_argument(format_option(role), action="append", metavar="COLUMN", help=_ROLE_HELP[role])
    settings = command.add_argument_group("settings", "Each is the key of that name in metrics.yml.")
    for key, (metavar, description) in _SETTING_HELP.items():
        if key in SETTING_READERS and key != excluded_key:
            settings.add_argument(format_option(key), action="append", metavar=metavar, help=description)


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    """Parse `arguments`, in which checks may also follow options."""
    parser = build_parser()
    namespace, other_arguments = parser.parse_known_args(arguments)
    unknown = [text for text in other_arguments if text.startswith("-") or "checks" not in namespace]
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if other_arguments:
        namespace.checks += other_arguments
    if not (namespace.command or namespace.version):
        parser.error("a command is required: check, compare, init or history")
    return namespace


def read_settings(namespace: argparse.Namespace) -> dict[str, Any]:
    """Return the roles and settings that were given, as the keys and values of metrics.yml."""

    def read_values(keys: Any) -> dict[str, Any]:
        return {key: _convert_option(key, texts) for key in keys if (texts := getattr(namespace, key, None))}

    columns = read_values(ALL_ROLES)
    return ({"columns": columns} if columns else {}) | read_values(_SETTING_HELP)


def _convert_option(key: str, texts: list[str]) -> Any:
    items = [item.strip() for text in texts for item in text.split(",")]
    if key in _MAPPING_KEYS:
        return _parse_mapping(key, items)
    if key in (*ALL_ROLES, *_LIST_KEYS):
        return items if len(items) > 1 else items[0]
    if len(texts) > 1:
        raise ModelQualityError(f"{format_option(key)} is given more than once.", code="repeated_option", key=key)
    return texts[0]


def _parse_mapping(key: str, items: list[str]) -> dict[str, Any]:
    """Parse the comma-separated `items` of `a=1,2,b=3` as `{a: [1, 2], b: 3}`."""
    mapping: dict[str, list[str]] = {}
    values: list[str] | None = None
    for item in items:
        name, separator, value = item.rpartition("=")
        if separator:
            values = mapping.setdefault(name.strip(), [])
        if values is None:
            summary = f"{format_option(key)} takes NAME=VALUE, got {item!r}."
            raise ModelQualityError(summary, code="expected_assignment", key=key)
        values.append(value.strip())
    return {name: values if len(values) > 1 else values[0] for name, values in mapping.items()}
