"""`run`, `status`, `show` and `report`."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcflow.cli.files import OUTPUT, force_option, writing
from mcflow.cli.output import json_option, print_json, print_table
from mcflow.cli.running import on_cluster, recompute_option
from mcflow.errors import InputError
from mcflow.inputs.paths import checked_path

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

SCREENFUL, MOST_ROWS = 200, 10_000


@click.command()
@click.argument("spec")
@click.option("-o", "--output", "store", required=True, metavar="STORE", help="A folder or URL.")
@click.option("--replicates", type=float, metavar="N", help="For each cell; overrides the spec.")
@recompute_option
@click.option(
    "--drop",
    multiple=True,
    metavar="LABEL",
    help="Delete a procedure or metric that has left the spec.",
)
@click.option("--dry-run", is_flag=True, help="Print the size, cost and job script; run nothing.")
@json_option
@on_cluster
def run(
    spec: str,
    store: str,
    replicates: int | None,
    recompute: tuple[str, ...],
    drop: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
    where: Callable[[], Any],
) -> None:
    """Run a sweep. The same command resumes it, and a grown spec extends it."""
    from mcflow import Sweep
    from mcflow.runner.driver import carry_out
    from mcflow.store.growth import Edits

    sweep, edits = Sweep.load(spec, replicates=replicates), Edits(recompute, drop)
    if dry_run:
        _print_forecast(sweep, store, edits, where().job_script(), as_json)
        return
    cube = carry_out(sweep, store, where(), edits, progress=True)
    _print_cube(cube, (), "json" if as_json else "table", SCREENFUL)
    log.info("The cube is in %s", store)


@click.command()
@click.argument("store")
@json_option
def status(store: str, as_json: bool) -> None:
    """Say how far a sweep has got."""
    from mcflow.cube import opening

    state = opening.status_of(opening.open(store))
    if as_json:
        print_json({"finished": state.is_finished, **asdict(state)})
        return
    if state.writer:
        click.echo(f"running, as process {state.writer['pid']} on {state.writer['host']}")
    else:
        click.echo("finished" if state.is_finished else "stopped; run it again to resume")
    percent = 1000 * state.replicates // state.target_replicates / 10
    click.echo(f"cells       {state.finished_cells:,} of {state.cells:,} finished")
    click.echo(f"replicates  {state.replicates:,} of {state.target_replicates:,} ({percent}%)")


@click.command()
@click.argument("store")
@click.option("-v", "--variable", "names", multiple=True, help="A variable to show; repeat it.")
@click.option("-w", "--where", multiple=True, metavar="AXIS=VALUE", help="Select; repeat it.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with every digit.")
@json_option
@click.option("--latex", is_flag=True, help="Print a wide table for a paper, in LaTeX.")
@click.option("--markdown", is_flag=True, help="The same table, in Markdown.")
@click.option("--columns", multiple=True, metavar="AXIS", help="What goes across a wide table.")
@click.option("--digits", type=int, help="The decimals in a wide table.")
def show(
    store: str,
    names: tuple[str, ...],
    where: tuple[str, ...],
    as_csv: bool,
    as_json: bool,
    latex: bool,
    markdown: bool,
    columns: tuple[str, ...],
    digits: int | None,
) -> None:
    """Print a cube as a table, with standard errors."""
    from mcflow.cube import opening
    from mcflow.cube.queries.tables import select

    if (latex or markdown) and as_csv + as_json + latex + markdown > 1:
        raise InputError("give only one of --csv, --json, --latex and --markdown")
    if (columns or digits is not None) and not (latex or markdown):
        raise InputError("--columns and --digits are for --latex or --markdown")
    cube = opening.open(store)
    if latex or markdown:
        from mcflow.cube.naming import in_spec_order

        queries = select(in_spec_order(cube), where).mcflow
        typeset = queries.latex if latex else queries.markdown
        click.echo(typeset(*names, columns=columns, digits=digits), nl=False)
    else:
        form = "json" if as_json else "csv" if as_csv else "table"
        _print_cube(select(cube, where), names, form, MOST_ROWS)


@click.command()
@click.argument("store")
@click.option("-o", "--output", "page", type=OUTPUT, required=True, metavar="FILE.html")
@force_option
def report(store: str, page: Path, force: bool) -> None:
    """Write one HTML page with a cube's progress, plots, tables and spec."""
    from mcflow.cube import opening
    from mcflow.cube.report import render

    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: the report's name must end in .html")
    html = render(opening.open(store), Path(store).resolve().name)
    checked_path(page).parent.mkdir(parents=True, exist_ok=True)
    with writing([page], [], force):
        page.write_text(html, "utf-8")
    log.info("The report is in %s", page)


def _print_cube(cube: "xr.Dataset", names: tuple[str, ...], form: str, most: int) -> None:
    from mcflow.cube.opening import is_graph
    from mcflow.cube.queries.tables import for_people, groups, tidy, variable

    if is_graph(cube):
        from mcflow.graphs import edge_table

        pairs = edge_table(cube)
        _print_rows(pairs.query("significant")[:most] if form == "table" else pairs, form)
        return
    parts = [names] if names else groups(cube)
    if form == "table":
        for place, part in enumerate(parts):
            rows = variable(cube, part[0]).size
            click.echo("\n" * (place > 0), nl=False)
            print_table(for_people(tidy(cube, part, most)))
            if rows > most:
                log.info(
                    "These are the first %d of %s rows; `mcflow show --csv` has all.",
                    most,
                    f"{rows:,}",
                )
        return
    import pandas as pd

    _print_rows(pd.concat([tidy(cube, part) for part in parts], ignore_index=True), form)


def _print_rows(table: Any, form: str) -> None:
    if form == "table":
        print_table(table)
    elif form == "json":
        print_json(table.to_dict("records"))
    else:
        from mcflow.writers import to_csv

        click.echo(to_csv(table), nl=False)


def _print_forecast(sweep: Any, store: str, edits: Any, script: str | None, as_json: bool) -> None:
    from mcflow.runner.forecast import forecast
    from mcflow.store.location import Location

    cost = forecast(sweep, Location(store), edits)
    if as_json:
        print_json({**asdict(cost), "job_script": script})
        return
    axes = [*sweep.grid.dimensions, *sweep.method_axes.values()]
    sizes = ", ".join(f"{axis.name}: {len(axis.labels):,}" for axis in axes)
    click.echo(f"cells       {cost.cells:,} ({sizes})")
    click.echo(f"replicates  {cost.replicates_left:,} left to run")
    click.echo(f"store       {cost.store_bytes / 1e6:,.3g} MB before compression")
    click.echo(f"core-hours  {cost.core_hours:,.3g}, from timing a sample on this machine")
    if script:
        click.echo(f"job script\n{script}")
