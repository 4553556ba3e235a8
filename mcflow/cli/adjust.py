"""mcflow adjust: adjusted p-values for a file of p-values."""

import logging
from pathlib import Path

import click

from mcflow.cli.files import OUTPUT, check_outputs
from mcflow.cli.output import json_option, print_json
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
@click.option("--column", help="The column of p-values: its name, or its number if it has none.")
@click.option("-o", "--output", type=OUTPUT, help="Write the CSV here, not to stdout.")
@json_option
def adjust(
    file: str, procedure: str, alpha: float, column: str | None, output: Path | None, as_json: bool
) -> None:
    """Adjust a file of p-values for multiple testing."""
    import mcflow
    from mcflow.procedures import PROCEDURES
    from mcflow.readers import read_p_values, to_csv

    if not 0 < alpha < 1:
        raise InputError(f"alpha = {alpha}: should be between 0 and 1")
    label = PROCEDURES.label(procedure)
    check_outputs([output], [file])
    table = read_p_values(file, column).to_frame()
    table["p_adjusted"] = mcflow.adjust(table["p"].to_numpy(), procedure)
    table["significant"] = table["p_adjusted"] <= alpha
    found, m = int(table["significant"].sum()), int(table["p"].count())
    log.info(f"{found:,} of {m:,} significant: %s at alpha = {alpha:g}", label)
    if output:
        output.write_text(to_csv(table.reset_index(allow_duplicates=True)), encoding="utf-8")
    if as_json:
        tests = table.reset_index(names="test").to_dict("records")
        print_json(
            {"procedure": label, "alpha": alpha, "m": m, "rejections": found, "tests": tests}
        )
    elif not output:
        click.echo(to_csv(table.reset_index(allow_duplicates=True)), nl=False)
