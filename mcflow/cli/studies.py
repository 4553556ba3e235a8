"""`solve` and `merge`."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mcflow.cli.files import OUTPUT, force_option, writing
from mcflow.cli.output import json_option, print_json, print_table
from mcflow.cli.running import on_cluster
from mcflow.errors import InputError

log = logging.getLogger(__name__)


@click.command()
@click.argument("spec")
@click.option("--for", "unknown", default="n", show_default=True, help="n, effect, alpha or a key.")
@click.option("--target", required=True, metavar="METRIC=VALUE", help="Such as power=0.8.")
@click.option("--se", type=float, help="The standard error that the metric is to have.")
@click.option("--replicates", type=float, metavar="N", help="For each point; overrides the spec.")
@click.option("-o", "--output", type=OUTPUT, help="The table, as a file.")
@force_option
@json_option
@on_cluster
def solve(
    spec: str,
    unknown: str,
    target: str,
    se: float | None,
    replicates: int | None,
    output: Path | None,
    force: bool,
    as_json: bool,
    where: Callable[[], Any],
) -> None:
    """Find the n, effect or level at which a metric meets a target, for every cell."""
    import mcflow
    from mcflow.writers import write_table

    metric, _, text = (part.strip() for part in target.partition("="))
    try:
        wanted: dict[str, Any] = {metric: float(text)}
    except ValueError:
        raise InputError(f"--target {target}: write it as power=0.8") from None
    with writing([output], [spec], force):
        solved = mcflow.solve(spec, unknown, se=se, replicates=replicates, client=where(), **wanted)
        solved = solved.drop_vars(
            [name for name, values in solved.coords.items() if not values.dims]
        )
        table = solved.to_dataframe().reset_index()
        if output:
            write_table([table], output)
    if as_json:
        print_json(table.to_dict("records"))
    else:
        table = table.drop(columns=["nearest_at"] * bool(table["value"].notna().all()))
        shown = {name: table[name].map("{:.5g}".format) for name in ("lower", "upper", "achieved")}
        shown["value"] = (
            table["value"]
            .map("{:.9g}".format if unknown == "n" else "{:.5g}".format)
            .replace("nan", "out of reach")
        )
        shown["achieved_se"] = table["achieved_se"].map("{:.2g}".format)
        print_table(table.assign(**shown).replace("nan", "-").rename(columns={"value": unknown}))


@click.command()
@click.argument("stores", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="STORE", help="A new folder or URL.")
def merge(stores: tuple[str, ...], output: str) -> None:
    """Join cubes, and pool the cells that were run on different seeds."""
    import mcflow

    cube = mcflow.merge(stores, output)
    done = cube["replicates"]
    log.info(
        "%s has %d of %d cells, with %d replicates in all",
        output,
        (done > 0).sum(),
        done.size,
        done.sum(),
    )
