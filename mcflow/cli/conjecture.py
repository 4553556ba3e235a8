"""`exact`, `search`, `probe`, `certify` and `verify`."""

import json
import logging
import sys
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcflow.cli.files import OUTPUT, check_picture, force_option, last_written, writing
from mcflow.cli.output import json_option, print_json, print_table
from mcflow.cli.running import on_cluster, recompute_option
from mcflow.cli.tests_file import as_entry
from mcflow.errors import InputError
from mcflow.inputs import defaults

if TYPE_CHECKING:
    from mcflow.conjecture.certificates import Proof

log = logging.getLogger(__name__)


def _question_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        on_cluster,
        json_option,
        recompute_option,
        click.option("--seed", default=defaults.SEED, show_default=True),
        click.option("--sigma", metavar="FILE", help="Hold Sigma to this matrix."),
        click.option("--max-correlation", type=float, help="Hold correlations to this size."),
        click.option(
            "--within",
            type=click.Choice(["nonnegative", "many_to_one", "all_pairs"]),
            help="Hold Sigma to a class.",
        ),
        click.option("--signals/--no-signals", default=None, help="With at least one, or none."),
        click.option("--df", type=float, help="For t tests that share their variance."),
        click.option(
            "--rate", type=click.Choice(["fdr", "fwer"]), default="fdr", show_default=True
        ),
        click.option("--sided", type=click.Choice(["two", "one"]), default="two"),
        click.option(
            "-p",
            "--procedure",
            default=defaults.PROCEDURE,
            show_default=True,
            help="A name, or your own as module:function.",
        ),
        click.option("--alpha", default=defaults.ALPHA, show_default=True),
        click.option(
            "--conjecture",
            type=click.Choice(["fdr", "simes"]),
            default="fdr",
            help="fdr allows any means; simes holds them at 0.",
        ),
    ):
        command = option(command)
    return command


def _read(options: dict[str, Any]) -> dict[str, Any]:
    from mcflow.readers import read_matrix

    sigma = options["sigma"] and read_matrix(options["sigma"])
    return options | {"sigma": sigma, "procedure": as_entry(options["procedure"])}


@click.command()
@click.argument("spec")
@click.option(
    "--tolerance", default=defaults.TOLERANCE, show_default=True, help="Relative to alpha m0 / m."
)
@click.option("--limit", is_flag=True, help="Add the FDR of BH for large m.")
@click.option("--bounds", is_flag=True, help="Add the bounds on the FDR of BH.")
@json_option
@on_cluster
def exact(spec: str, as_json: bool, where: Callable[[], Any], **options: Any) -> None:
    """Compute the FDR, FWER and power of a spec's cells exactly."""
    from mcflow.conjecture.bounds import BOUNDS
    from mcflow.runner.exact_sweep import exact_table

    table = exact_table(spec, client=where(), **options)
    if as_json:
        print_json(table.to_dict("records"))
    else:
        for name in table.columns[table.columns.get_loc("fdr") :]:
            table[name] = table[name].map(("{:.0e}" if "error" in name else "{:.11g}").format)
        print_table(table)
    for name, bound in BOUNDS.items() if options["bounds"] else ():
        log.info("%s is proved for: %s", name, bound.conditions)


@click.command()
@click.option("--m", type=int, help="The number of tests.")
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FOUND.toml")
@click.option(
    "--seconds",
    default=defaults.SEARCH_SECONDS,
    show_default=True,
    help="In all, over every sitting.",
)
@click.option("--smallest", is_flag=True, help="Find the smallest m, up to --m, that violates.")
@click.option("--dense", is_flag=True, help="With --smallest: go on beyond one factor.")
@click.option("--picture", type=OUTPUT, help="The worst case, as .png, .pdf or .svg.")
@click.option("--factors", type=int, help="Search every loading on this many factors.")
@click.option("--blocks", type=int, help="With --factors: the number of blocks.  [default: m]")
@force_option
@_question_options
def search(
    output: Path,
    picture: Path | None,
    force: bool,
    as_json: bool,
    where: Callable[[], Any],
    **options: Any,
) -> None:
    """Find the model in which a procedure errs most, confirm it, and write it as a spec.

    Progress is kept in FOUND.toml.journal: the same command resumes, and more seconds extend.
    """
    import tomli_w

    from mcflow.conjecture.hunt.search import search

    if options["m"] is None and not options["sigma"]:
        raise InputError("give --m, the number of tests, or --sigma")
    check_picture(picture)
    journal, inputs = Path(f"{output}.journal"), list(filter(None, [options["sigma"]]))
    is_from_elsewhere = journal.is_file() and not last_written(output)
    with writing([output], inputs, force or is_from_elsewhere), writing([picture], inputs, force):
        found = search(journal=journal, client=where(), **_read(options))
        output.write_text(tomli_w.dumps(found.spec))
        if picture:
            from mcflow import plots

            plots.worst_case(found, figure := plots.Figure(dpi=150))
            figure.savefig(picture)
    ratio, se = found.confirmed
    if as_json:
        names = [one.name for one in fields(found) if one.repr or one.name == "blocks"]
        print_json(
            {name: getattr(found, name) for name in names}
            | {"confirmed": ratio, "confirmed_se": se}
        )
    else:
        click.echo(f"{found.verdict}\nA run on fresh random numbers gives {ratio:.5f} +- {se:.5f}.")
    log.info("The best of %d starts is in %s", found.starts, output)


@click.command()
@click.option("-o", "--output", required=True, metavar="STORE", help="A folder or URL.")
@click.option(
    "--candidates", default=defaults.CANDIDATES, show_default=True, help="Random models to draw."
)
@click.option(
    "--replicates",
    default=defaults.SCREEN_REPLICATES,
    show_default=True,
    help="For each, in the screen.",
)
@click.option("--leaders", default=defaults.LEADERS, show_default=True, help="Models to confirm.")
@click.option("--family", "families", multiple=True, help="Repeatable.  [default: all]")
@click.option("--m", type=int, multiple=True, help="Sizes of dense models; repeatable.")
@click.option("--block-m", type=int, multiple=True, help="Sizes of block models; repeatable.")
@_question_options
def probe(output: str, as_json: bool, where: Callable[[], Any], **options: Any) -> None:
    """Look among random models for an error rate above alpha. The same command resumes."""
    from mcflow import probe

    given: Any = {
        key: value for key, value in _read(options).items() if not isinstance(value, tuple) or value
    }
    probed = probe(output, client=where(), progress=True, **given)
    probed.save_beside(output)
    leaders = probed.table.dropna().sort_values("lower", ascending=False)
    if as_json:
        summary = {key: getattr(probed, key) for key in ("verdict", "violations", "ceiling")}
        print_json(summary | {"leaders": leaders.to_dict("records")})
    else:
        print_table(leaders.drop(columns="stage"))
        click.echo(f"\n{probed.verdict}")
    log.info("The cube, candidates.csv and leader.toml are in %s", output)


@click.command()
@click.argument("spec")
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="CERT.json")
@click.option("--alpha", type=float, help="The level, if the spec has several.")
@click.option("--positive-definite", is_flag=True, help="Lower loadings of 1 if Sigma is singular.")
@force_option
@json_option
def certify(
    spec: str,
    output: Path,
    alpha: float | None,
    positive_definite: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Prove that the two-sided FDR exceeds alpha in a spec's model. Exits 1 if it cannot."""
    from mcflow import Sweep
    from mcflow.conjecture.certificates import certify
    from mcflow.evidence import Normal
    from mcflow.models.factor_blocks import FactorBlocks

    sweep = Sweep.load(spec, alpha=alpha)
    model = sweep.grid.model(0)
    if not isinstance(model, FactorBlocks) or model.groups.factors > 1 or model.law != Normal():
        raise InputError(
            "a certificate needs a two-sided factor_blocks model of z tests, with one factor"
        )
    if "bh" not in (entries := sweep.entries["procedure"]) and len(entries) != 1:
        raise InputError("procedures: a certificate is about one, or about 'bh' among several")
    entry = entries.get("bh") or next(iter(entries.values()))
    if sweep.grid.size > 1 or len(sweep.alpha) > 1:
        raise InputError("a certificate is for one model at one level; see --alpha")
    with writing([output], [spec], force):
        proof = certify(
            model.groups.tables(),
            sweep.alpha[0],
            procedure=entry,
            positive_definite=positive_definite,
        )
        if proof.certificate:
            output.write_text(json.dumps(proof.certificate, indent=2) + "\n")
    _conclude(proof, as_json)


@click.command()
@click.argument("certificate", metavar="CERT.json")
@json_option
def verify(certificate: str, as_json: bool) -> None:
    """Prove a certificate again. Exits 0 only if all that it states is proved."""
    from mcflow.conjecture.certificates import verify

    _conclude(verify(certificate), as_json)


def _conclude(proof: "Proof", as_json: bool) -> None:
    if as_json:
        print_json(asdict(proof))
    else:
        click.echo(f"{proof.verdict}: {proof.reason}")
    if proof.verdict != "proved":
        sys.exit(1)
