"""`graph` and `group`: from recordings to their graphs; `example-recording`: one to try."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mcflow.cli.files import OUTPUT, force_option, writing
from mcflow.cli.recordings import Outputs, files_of, graph_options, listed_option, study_of
from mcflow.cli.running import on_cluster
from mcflow.errors import InputError
from mcflow.inputs import defaults

SURROGATES = 200


@click.command()
@graph_options(defaults.GRAPH_PROCEDURE, defaults.RESAMPLES)
@click.option("--regressed", type=int, metavar="Q", help="Confounds regressed out elsewhere.")
@listed_option("--censor", "FRAMES", "Frames to leave out, from 0, as 0-3,57.", whole=True)
@click.option("--runs", is_flag=True, help="Files that differ only in run-N are one subject's.")
@click.option(
    "--whiten/--no-whiten", default=None, help="Weigh all frequencies alike.  [default: whiten]"
)
@click.option("--independent", is_flag=True, help="The rows are independent: not time series.")
@click.option("--statistic", help="With --independent: fisher, student, empirical, second_order.")
@click.option("--null-check", is_flag=True, help="Count false edges on copies with no links.")
@click.option(
    "--surrogates", type=int, help=f"The copies in the null check.  [default: {SURROGATES}]"
)
@click.option("--window", type=int, metavar="POINTS", help="Repeat on sliding windows this long.")
@click.option("--windows", type=int, help=f"The most windows.  [default: {defaults.WINDOWS}]")
@on_cluster
def graph(null_check: bool, runs: bool, where: Callable[[], Any], **given: Any) -> None:
    """Find the linked regions in recordings, with the false edges controlled.

    Autocorrelation and cleaning are allowed for. Several files are analysed in parallel, each as
    a subject.
    """
    from mcflow.graphs import with_atlas
    from mcflow.graphs.subjects import graph_of

    outputs, options = Outputs.taken_from(given)
    if null_check:
        options.setdefault("surrogates", SURROGATES)
    study = study_of(options, runs)
    if len(study.subjects) > 1 and (outputs.matrix or outputs.graphml or outputs.strongest):
        raise InputError("--matrix, --graphml and --strongest are for one subject at a time")
    with writing(outputs.paths, files_of(study, outputs.atlas), outputs.force):
        if len(study.subjects) == 1:
            result = graph_of(study.subjects[0], study, options)
        else:
            from mcflow.runner.subjects import graphs_of

            result = graphs_of(study, options, where(), None)
        outputs.deliver(with_atlas(result, outputs.atlas) if outputs.atlas else result)


@click.command()
@click.option("--participants", metavar="FILE", help="A table with a row for each participant.")
@click.option("--compare", metavar="COLUMN", help="Two groups or conditions, or a measure.")
@listed_option("--levels", "A,B", "The two groups to compare, the reference first.")
@listed_option("--covariates", "COLUMNS", "Columns to adjust for, as age,sex.")
@click.option("--paired", is_flag=True, help="Each participant is in both conditions.")
@graph_options(defaults.GROUP_PROCEDURE, defaults.GROUP_RESAMPLES)
def group(
    participants: str | None,
    compare: str | None,
    covariates: list[str] | None,
    paired: bool,
    **given: Any,
) -> None:
    """Find the edges of a group, or those that differ between groups or conditions."""
    from mcflow.graphs import infer_group
    from mcflow.graphs.participants import described

    outputs, options = Outputs.taken_from(given)
    study = study_of(options)
    options["encoding"] = study.reading.get("encoding")
    with writing(outputs.paths, files_of(study, outputs.atlas, participants), outputs.force):
        sample = described(study, participants, compare, covariates or (), paired)
        outputs.deliver(infer_group(*sample, paired, atlas=outputs.atlas, **options))


@click.command("example-recording")
@click.option("-o", "--output", type=OUTPUT, help="Write the CSV here, not to stdout.")
@force_option
def example_recording(output: Path | None, force: bool) -> None:
    """Write a synthetic recording of 20 regions with 26 true edges."""
    from mcflow import graphs
    from mcflow.writers import write_table

    with writing([output], [], force):
        write_table([graphs.example_recording()], output)
