"""mcflow reject: a procedure's decisions for a file of statistics."""

import logging
from pathlib import Path
from typing import Any

import click

from mcflow.cli.files import OUTPUT, force_option, writing
from mcflow.cli.output import json_option, print_json
from mcflow.cli.tests_file import as_entry, with_columns
from mcflow.inputs import defaults

log = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.option("-p", "--procedure", help="[default: dbh with --sigma, and else bh]")
@click.option("--alpha", default=defaults.ALPHA, show_default=True, help="The level.")
@click.option("--sigma", metavar="FILE", help='The correlations, or {covariance="ar1", rho=0.8}.')
@click.option("--df", type=float, help="The degrees of freedom, if the statistics are t.")
@click.option("--sided", type=click.Choice(["one", "two"]), default="two", show_default=True)
@click.option("--seed", default=defaults.SEED, show_default=True, help="For random pruning.")
@click.option("--given", type=click.Choice(["statistics", "p", "e"]), help="What FILE holds.")
@click.option("--column", help="The column to test: its name, or else its number.")
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Keep these rows only.")
@click.option("--encoding", metavar="NAME", help="Of the text.  [default: utf-8]")
@click.option("-o", "--output", type=OUTPUT, help="Write the table here, not to stdout.")
@force_option
@json_option
def reject(
    file: str,
    procedure: str | None,
    sigma: str | None,
    column: str | None,
    where: tuple[str, ...],
    encoding: str | None,
    output: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Add decisions to a file of z or t statistics, by a procedure that may need their Sigma."""
    import mcflow
    from mcflow.errors import InputError
    from mcflow.procedures import PROCEDURES
    from mcflow.readers.matrix import read_named_matrix
    from mcflow.readers.p_values import read_statistics, read_tests
    from mcflow.writers import write_table

    entry, matrix = as_entry(procedure or ("dbh" if sigma else "bh")), as_entry(sigma or "")
    label, is_file = PROCEDURES.label(entry), bool(sigma) and matrix == sigma
    with writing([output], [file, *[matrix] * is_file], force):
        read: Any = read_tests if options["given"] == "p" else read_statistics
        tests = read(file, column, where=where, encoding=encoding)
        name = tests.table.name(tests.column)
        if name.lower().startswith("t") and options["df"] is None and not options["given"]:
            raise InputError(f"'{name}' looks like t statistics; give --df, or --df inf for z")
        matrix = read_named_matrix(matrix, encoding) if is_file else matrix or None
        found = mcflow.reject(series := tests.series(), entry, sigma=matrix, **options)
        summary = {"procedure": label, "alpha": options["alpha"], "m": int(series.count())}
        log.info(
            f"{found.sum():,} of {series.count():,} significant: %s at alpha = %g",
            *(label, options["alpha"]),
        )
        if output or not as_json:
            write_table(
                with_columns(tests, {"significant": found.to_numpy()}), output, as_typed=True
            )
    if as_json:
        rows = series.to_frame().assign(significant=found.to_numpy()).reset_index(names="test")
        print_json(summary | {"rejections": int(found.sum()), "tests": rows.to_dict("records")})
