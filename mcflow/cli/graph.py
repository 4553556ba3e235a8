"""mcflow graph: from recordings to their graphs; mcflow example-recording: one to try it on."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcflow.cli.files import OUTPUT, force_option, writing
from mcflow.cli.output import json_option, print_json, print_table
from mcflow.cli.running import on_cluster
from mcflow.errors import InputError
from mcflow.inputs import defaults

if TYPE_CHECKING:
    import xarray as xr

SURROGATES = 200
_PICTURES = (".png", ".pdf", ".svg")


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "-o", "--output", type=OUTPUT, help="Every pair as a table, or the cube as NAME.zarr."
)
@click.option("--matrix", type=OUTPUT, help="The edges' r as a labelled CSV matrix, 0 elsewhere.")
@click.option("--graphml", type=OUTPUT, help="The graph as GraphML.")
@click.option("--picture", type=OUTPUT, help="A picture, as .png, .pdf or .svg.")
@click.option("--alpha", type=float, help=f"The level.  [default: {defaults.ALPHA}]")
@click.option(
    "-p",
    "--procedure",
    help=f"Such as romano_wolf_stepdown or bh.  [default: {defaults.GRAPH_PROCEDURE}]",
)
@click.option("--partial", is_flag=True, help="Test each pair given all other regions.")
@click.option("--wavelet-scale", type=int, metavar="J", help="Correlate wavelet coefficients.")
@click.option("--band", type=(float, float), metavar="LOW HIGH", help="The same, by band in Hz.")
@click.option("--tr", type=float, help="The seconds between time points.")
@click.option(
    "--wavelet", help=f"An orthogonal wavelet of PyWavelets.  [default: {defaults.WAVELET}]"
)
@click.option("--independent", is_flag=True, help="The rows are independent: not time series.")
@click.option("--statistic", help="With --independent: fisher, student, empirical, second_order.")
@click.option(
    "--resamples", type=int, help=f"For maxT and the bootstrap.  [default: {defaults.RESAMPLES}]"
)
@click.option("--seed", type=int, help=f"For resamples and surrogates.  [default: {defaults.SEED}]")
@click.option("--null-check", is_flag=True, help="Count false edges on copies with no links.")
@click.option(
    "--surrogates", type=int, help=f"The copies in the null check.  [default: {SURROGATES}]"
)
@click.option("--window", type=int, metavar="POINTS", help="Repeat on sliding windows this long.")
@click.option("--windows", type=int, help=f"The most windows.  [default: {defaults.WINDOWS}]")
@click.option("--drop", multiple=True, metavar="NAMES", help="Columns to leave out, as A,B,C.")
@click.option("--regions-in", type=click.Choice(["columns", "rows"]), help="The orientation.")
@click.option("--header/--no-header", default=None, help="Whether a first row of numbers is names.")
@click.option("--encoding", metavar="NAME", help="Of the text.  [default: utf-8]")
@force_option
@json_option
@on_cluster
def graph(
    files: tuple[str, ...],
    output: Path | None,
    matrix: Path | None,
    graphml: Path | None,
    picture: Path | None,
    null_check: bool,
    force: bool,
    as_json: bool,
    where: Callable[[], Any],
    **given: Any,
) -> None:
    """Find the linked regions in recordings, with the false edges controlled.

    Autocorrelation is allowed for. Several files are analysed in parallel, each as a subject.
    """
    from mcflow.graphs import GraphSettings, edge_table
    from mcflow.graphs.subjects import graph_of_file

    reading = {key: given.pop(key) for key in ("drop", "regions_in", "header", "encoding")}
    reading["drop"] = [name.strip() for names in reading["drop"] for name in names.split(",")]
    options = {key: value for key, value in given.items() if value is not None}
    if null_check:
        options.setdefault("surrogates", SURROGATES)
    GraphSettings(**options)
    if picture and picture.suffix.lower() not in _PICTURES:
        raise InputError(f"--picture {picture}: the name must end in {', '.join(_PICTURES)}")
    if len(files) > 1 and (matrix or graphml or picture):
        raise InputError("--matrix, --graphml and --picture are for one file at a time")

    with writing([output, matrix, graphml, picture], files, force):
        if len(files) == 1:
            result = graph_of_file(files[0], reading, options)
        else:
            from mcflow.runner.subjects import infer_graphs

            result = infer_graphs(files, client=where(), **reading, **options)
        _write(result, output, matrix, graphml, picture)
    if as_json:
        overall = _overall(result).to_dict("records")
        found = {"subjects": overall} if len(files) > 1 else overall[0]
        print_json(result.attrs | found | {"pairs": edge_table(result).to_dict("records")})
    elif len(files) > 1:
        print_table(_overall(result))
    else:
        _print_one(result, list_edges=not output)


def _write(
    result: "xr.Dataset",
    output: Path | None,
    matrix: Path | None,
    graphml: Path | None,
    picture: Path | None,
) -> None:
    from mcflow.graphs import edge_table, to_matrix, to_networkx
    from mcflow.writers import write_table

    if output and output.suffix == ".zarr":
        result.to_zarr(output, mode="w-", consolidated=False)
    elif output:
        write_table([edge_table(result)], output)
    if matrix:
        labelled = to_matrix(result, edges_only=True).reset_index(allow_duplicates=True)
        write_table([labelled], matrix)
    if graphml:
        import networkx as nx

        nx.write_graphml(to_networkx(result), graphml)
    if picture:
        from mcflow import plots

        plots.graph(result, figure := plots.Figure(dpi=130))
        figure.savefig(picture)


def _overall(result: "xr.Dataset") -> Any:
    """A row for each subject, of the variables that have one value for it."""
    overall = result.drop_dims(["edge", "region", "window"], errors="ignore")
    overall["regions"] = result["testable"].sum("region")
    if "subject" in overall.dims:
        return overall.to_dataframe().reset_index()
    return overall.expand_dims("subject").to_dataframe()


def _print_one(result: "xr.Dataset", list_edges: bool) -> None:
    from mcflow.graphs import edge_table, summary

    if list_edges and result["edges"]:
        print_table(edge_table(result).query("significant").drop(columns="significant"))
    click.echo(summary(result))
    figures = result.attrs | _overall(result).to_dict("records")[0] | dict(result.sizes)
    if "window_mean" in result:
        click.echo(
            "{window} windows of {window_length} time points: the share of pairs that are edges "
            "is {window_mean:.4f} (standard deviation {window_sd:.4f})".format_map(figures)
        )
    if "null_fwer" in result:
        click.echo(
            "null check: {null_fwer:.1%} of {surrogates} surrogates had a false edge (95% interval "
            "{null_fwer_low:.1%} to {null_fwer_high:.1%}); {null_edges:.3g} false edges on "
            "average".format_map(figures)
        )


@click.command("example-recording")
@click.option("-o", "--output", type=OUTPUT, help="Write the CSV here, not to stdout.")
@force_option
def example_recording(output: Path | None, force: bool) -> None:
    """Write a synthetic recording of 20 regions with 26 true edges."""
    from mcflow import graphs
    from mcflow.writers import write_table

    with writing([output], [], force):
        write_table([graphs.example_recording()], output)
