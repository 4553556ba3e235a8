"""What `mcflow graph` and `mcflow group` share: their options, and what they write and print."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcflow.cli.files import OUTPUT, check_picture, force_option
from mcflow.cli.output import json_option, print_json, print_table
from mcflow.inputs import defaults

if TYPE_CHECKING:
    import xarray as xr

    from mcflow.graphs.study import Study

_READING = "drop", "regions_in", "header", "encoding", "variable"


def commas(_: object, __: object, given: Iterable[str]) -> list[str] | None:
    """A repeatable option whose values may also be written as A,B,C."""
    return [item.strip() for items in given for item in items.split(",")] or None


def _whole_numbers(context: object, option: object, given: Iterable[str]) -> list[int] | None:
    numbers: list[int] = []
    for item in commas(context, option, given) or ():
        first, _, last = item.partition("-")
        if (
            not (first + last).isdecimal()
            or not first
            or not int(first) <= int(last or first) < 10**7
        ):
            raise click.BadParameter(f"'{item}' is not a whole number, or a range such as 3-7")
        numbers += range(int(first), int(last or first) + 1)
    return numbers or None


def listed_option(name: str, metavar: str, help: str, whole: bool = False) -> Any:
    callback = _whole_numbers if whole else commas
    return click.option(name, multiple=True, callback=callback, metavar=metavar, help=help)


def graph_options(procedure: str, resamples: int) -> Callable[[Any], Any]:
    option = click.option
    options = [
        click.argument("files", nargs=-1, required=True),
        option(
            "-o", "--output", type=OUTPUT, help="Every pair as a table, or the cube as NAME.zarr."
        ),
        option("--matrix", type=OUTPUT, help="The edges' r as a labelled CSV matrix, 0 elsewhere."),
        option("--graphml", type=OUTPUT, help="The graph as GraphML."),
        option("--picture", type=OUTPUT, help="A picture, as .png, .pdf or .svg."),
        option("--atlas", metavar="FILE", help="The regions' names, networks and x, y, z."),
        listed_option("--strongest", "K,...", "Count the edges among the K strongest.", True),
        option("--alpha", type=float, help=f"The level.  [default: {defaults.ALPHA}]"),
        option("-p", "--procedure", help=f"Such as holm or bh.  [default: {procedure}]"),
        listed_option("--beside", "NAMES", "Count the edges of these procedures too."),
        option("--sided", type=click.Choice(["one", "two"]), help="One: positive r only."),
        option(
            "--confounds",
            multiple=True,
            metavar="FILE",
            help="One for each recording, or a quoted pattern.",
        ),
        listed_option("--confound-columns", "NAMES", "Columns, or sets such as 24P or 36P."),
        option("--max-motion", type=float, metavar="MM", help="Censor frames that move more."),
        option("--detrend", type=int, metavar="DEGREE", help="Regress out a polynomial trend."),
        option("--partial", is_flag=True, help="Test each pair given all other regions."),
        option("--wavelet-scale", type=int, metavar="J", help="Correlate wavelet coefficients."),
        option("--band", type=(float, float), metavar="LOW HIGH", help="The same, by band in Hz."),
        option("--tr", type=float, help="The seconds between time points."),
        option(
            "--wavelet", help=f"An orthogonal wavelet of PyWavelets.  [default: {defaults.WAVELET}]"
        ),
        option(
            "--resamples", type=int, help=f"For the resampling procedures.  [default: {resamples}]"
        ),
        option("--seed", type=int, help=f"For random draws.  [default: {defaults.SEED}]"),
        listed_option("--drop", "NAMES", "Regions to leave out, as A,B,C."),
        option("--regions-in", type=click.Choice(["columns", "rows"]), help="The orientation."),
        option(
            "--header/--no-header", default=None, help="Whether a first row of numbers is names."
        ),
        option("--variable", metavar="NAME", help="The array in a .mat or .npz file."),
        option("--encoding", metavar="NAME", help="Of the text.  [default: utf-8]"),
        force_option,
        json_option,
    ]

    def decorate(command: Any) -> Any:
        for add in reversed(options):
            command = add(command)
        return command

    return decorate


def study_of(options: dict[str, Any], runs: bool = False) -> "Study":
    """Takes the options that are about the files out of `options`."""
    from mcflow.graphs.study import Study

    reading = {key: options.pop(key) for key in _READING if key in options}
    return Study.of(options.pop("files"), options.pop("confounds") or None, runs, **reading)


def files_of(study: "Study", *others: str | None) -> list[str]:
    held = [
        item for one in study.subjects for item in (*(run.path for run in one.runs), *one.confounds)
    ]
    return [str(path) for path in (*held, *others) if path]


@dataclass(frozen=True)
class Outputs:
    output: Path | None
    matrix: Path | None
    graphml: Path | None
    picture: Path | None
    atlas: str | None
    strongest: list[int] | None
    force: bool
    as_json: bool

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> tuple["Outputs", dict[str, Any]]:
        """With the other options that were set."""
        outputs = cls(*(given.pop(name) for name in cls.__dataclass_fields__))
        check_picture(outputs.picture)
        return outputs, {key: value for key, value in given.items() if value is not None}

    @property
    def paths(self) -> list[Path | None]:
        return [self.output, self.matrix, self.graphml, self.picture]

    def deliver(self, result: "xr.Dataset") -> None:
        from mcflow.graphs import edge_table, strongest
        from mcflow.graphs.export import overall

        top = strongest(result, self.strongest) if self.strongest else None
        self._write(result)
        rows = overall(result)
        if self.as_json:
            found = (
                {"subjects": rows.to_dict("records")}
                if "subject" in result.dims
                else rows.to_dict("records")[0]
            )
            found |= {} if top is None else {"strongest": top.to_dict("records")}
            print_json(result.attrs | found | {"pairs": edge_table(result).to_dict("records")})
        elif "subject" in result.dims:
            print_table(rows)
        else:
            _print_one(result, rows.to_dict("records")[0], list_edges=not self.output)
            for k, detected, least in () if top is None else top.itertuples(index=False):
                click.echo(
                    f"of the {k:,} strongest pairs (|r| from {least:.3g}), {detected:,} are edges"
                )

    def _write(self, result: "xr.Dataset") -> None:
        from mcflow.graphs import edge_table, to_matrix, to_networkx
        from mcflow.writers import write_table

        if self.output and self.output.suffix == ".zarr":
            result.to_zarr(self.output, mode="w-", consolidated=False)
        elif self.output:
            write_table([edge_table(result)], self.output)
        if self.matrix:
            labelled = to_matrix(result, edges_only=True).reset_index(allow_duplicates=True)
            write_table([labelled], self.matrix)
        if self.graphml:
            import networkx as nx

            nx.write_graphml(to_networkx(result), self.graphml)
        if self.picture:
            from mcflow import plots

            figure = plots.Figure(dpi=150)
            if "subject" in result.dims:
                plots.subjects(result, figure)
            elif self.strongest and "x" in result.coords:
                plots.anatomy(result, figure, strongest=self.strongest)
            else:
                plots.graph(result, figure)
            figure.savefig(self.picture)


def _print_one(result: "xr.Dataset", figures: dict[Any, Any], list_edges: bool) -> None:
    from mcflow.graphs import edge_table, summary

    if list_edges and result["edges"]:
        print_table(edge_table(result).query("significant").drop(columns="significant"))
    click.echo(summary(result))
    if "edges_by_procedure" in result:
        counts = result["edges_by_procedure"].to_series()
        click.echo(
            "edges by procedure: " + ", ".join(f"{name} {n:,}" for name, n in counts.items())
        )
    figures = result.attrs | figures | dict(result.sizes)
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
