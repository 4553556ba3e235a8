"""mcflow adjust: adjusted p-values for a file of p-values."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mcflow.cli.files import OUTPUT, force_option, writing
from mcflow.cli.output import json_option, print_json
from mcflow.cli.tests_file import adjusted, as_entry, reading_options, with_columns, written
from mcflow.errors import InputError
from mcflow.inputs import defaults

log = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.option(
    "-p",
    "--procedure",
    default=defaults.PROCEDURE,
    show_default=True,
    help="Such as holm, by or storey.",
)
@click.option(
    "--alpha", default=defaults.ALPHA, show_default=True, help="The level for 'significant'."
)
@click.option("-o", "--output", type=OUTPUT, help="Write the table here, not to stdout.")
@force_option
@json_option
@reading_options
def adjust(
    file: str,
    read: Callable[[], Any],
    procedure: str,
    alpha: float,
    total: int | None,
    output: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Add adjusted p-values to a file of tests. FILE may be - for a pipe."""
    import numpy as np

    from mcflow.procedures import PROCEDURES
    from mcflow.writers import write_table

    if not 0 < alpha < 1:
        raise InputError(f"alpha = {alpha}: should be between 0 and 1")
    label = PROCEDURES.label(entry := as_entry(procedure))
    with writing([output], [file], force):
        values, shown = adjusted(tests := read(), entry, total)
        added = {"p_adjusted": shown, "significant": values <= alpha}
        found, m = int(added["significant"].sum()), total or int((~np.isnan(values)).sum())
        log.info(f"{found:,} of {m:,} significant: %s at alpha = {alpha:g}", label)
        if output or not as_json:
            write_table(with_columns(tests, added), output, as_typed=True)
    if as_json:
        table = tests.series().to_frame().assign(p=written(tests.p, *tests.tiny), **added)
        rows = table.reset_index(names="test").to_dict("records")
        print_json({"procedure": label, "alpha": alpha, "m": m, "rejections": found, "tests": rows})
