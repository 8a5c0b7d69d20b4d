"""drive-imitate plan."""

from dataclasses import fields

from drive_imitate.config import PlanConfig
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.training.plan import Plan
from drive_imitate.training.resolve import resolve, say_inputs
from drive_imitate.training.resuming import as_begun
from recorder.cli import option
from recorder.console import show_table


def plan(config: PlanConfig) -> Plan:
    """Print a row for each hyperparameter."""
    say_inputs(resolved := resolve(as_begun(config)))
    show_table(
        [_row(each.name, getattr(resolved.hyper, each.name), **each.metadata) for each in fields(Hyperparameters)]
    )
    return resolved


def _row(name: str, value: object, unit: str, help: str, **_: object) -> dict[str, str]:
    if isinstance(value, bool):
        typed, text = f"{option(name)}, {option(f'no_{name}')}", "on" if value else "off"
    else:
        values = value if isinstance(value, tuple) else [value]
        typed, text = option(name), " ".join(f"{each:g}" if isinstance(each, float) else str(each) for each in values)
    return {"option": typed, "value": text, "unit": unit, "meaning": help}
