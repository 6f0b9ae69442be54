"""The messages for a config that is less strict than at an earlier revision."""

from collections.abc import Mapping

from ..config.loosening import Loosening
from ..formatting import format_percent

_TEMPLATES = frozendict(
    source_changed="the predictions come from another `file` or `fixture`",
    check_moved_to_warn="`{old}` was moved to `warn`",
    check_loosened="`{old}` was loosened to `{new}`",
    check_removed="`{old}` was removed or replaced",
)


def format_loosening(loosening: Loosening, revision_name: str, has_named_models: bool) -> str:
    code, parameters = loosening.reason.code, loosening.reason.parameters
    if code == "model_removed":
        return f"Since {revision_name}, the model {loosening.model_name} was removed or renamed."
    change = (
        _format_setting_change(**parameters) if code == "setting_changed" else _TEMPLATES[code].format(**parameters)
    )
    model_prefix = f"for {loosening.model_name}, " if has_named_models else ""
    return f"Since {revision_name}, {model_prefix}{change}."


def _format_setting_change(key: str, old: object, new: object) -> str:
    match old, new:
        case _, bool():
            return f"`{key}` was turned {'on' if new else 'off'}"
        case _, Mapping():
            return f"`{key}` was changed"
        case float() as old_margin, float() as new_margin if key == "margin":
            old_text, new_text = (format_percent(margin, digits=6) for margin in (old_margin, new_margin))
            return f"`margin` was widened from {old_text} to {new_text}"
        case None, float() as fraction if key == "min_overlap":
            return f"`min_overlap: {format_percent(fraction, digits=6)}` was added, which allows the rows to change"
        case float() as old_fraction, float() as new_fraction if key == "min_overlap":
            old_text, new_text = (format_percent(fraction, digits=6) for fraction in (old_fraction, new_fraction))
            return f"`min_overlap` was lowered from {old_text} to {new_text}"
    return f"`{key}` was changed from {_format_setting(old)} to {_format_setting(new)}"


def _format_setting(value: object) -> str:
    if value is None:
        return "the default"
    return f"`[{', '.join(map(str, value))}]`" if isinstance(value, tuple) else f"`{value}`"
