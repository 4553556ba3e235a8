"""Results on stdout: a table for people, CSV for spreadsheets, JSON for programs."""

import json
import math
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: Any) -> None:
    """Strict JSON: NaN becomes null."""
    click.echo(json.dumps(_plain(value), indent=2))


def print_table(table: "pd.DataFrame") -> None:
    click.echo(table.to_string(index=False))
