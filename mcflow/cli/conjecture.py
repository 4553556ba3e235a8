"""`exact`, `search`, `probe`, `certify` and `verify`."""

import json
import logging
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcflow.cli.files import OUTPUT, force_option, last_written, writing
from mcflow.cli.output import json_option, print_json, print_table
from mcflow.cli.running import on_cluster, recompute_option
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
        click.option("--sided", type=click.Choice(["two", "one"]), default="two"),
        click.option(
            "--procedure", default=defaults.PROCEDURE, show_default=True, help="Any step-up one."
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
@click.option("--m", type=int, required=True, help="The number of tests.")
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FOUND.toml")
@click.option(
    "--seconds",
    default=defaults.SEARCH_SECONDS,
    show_default=True,
    help="In all, over every sitting.",
)
@click.option("--smallest", is_flag=True, help="Find the smallest m, up to --m, that violates.")
@click.option("--factors", type=int, help="Search every loading on this many factors.")
@click.option("--blocks", type=int, help="With --factors: the number of blocks.  [default: m]")
@force_option
@_question_options
def search(
    output: Path, force: bool, as_json: bool, where: Callable[[], Any], **options: Any
) -> None:
    """Find the model with the greatest FDR / alpha, and write it as a spec.

    Progress is kept in FOUND.toml.journal: the same command resumes, and more seconds extend.
    """
    import tomli_w

    from mcflow.conjecture.hunt.search import search

    journal = Path(f"{output}.journal")
    is_from_elsewhere = journal.is_file() and not last_written(output)
    with writing([output], [], force or is_from_elsewhere):
        found = search(journal=journal, client=where(), **options)
        output.write_text(tomli_w.dumps(found.spec))
    if as_json:
        print_json({key: value for key, value in asdict(found).items() if key != "spec"})
    else:
        kind = "exact" if found.exact else "estimated"
        verdict = "a violation" if found.violates else "no violation"
        click.echo(
            f"FDR / alpha = {found.ratio:.7f} +- {found.error:.0e} ({kind}) at m = {found.m}:"
            f" {verdict}"
        )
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
    """Look for FDR > alpha among random covariances. The same command resumes."""
    from mcflow import probe

    given = {key: value for key, value in options.items() if value != ()}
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
    """Prove that two-sided BH has FDR > alpha in a spec's model. Exits 1 if it cannot."""
    from mcflow import Sweep
    from mcflow.conjecture.certificates import certify
    from mcflow.models.factor_blocks import FactorBlocks

    sweep = Sweep.load(spec, alpha=alpha)
    model = sweep.grid.model(0)
    if not isinstance(model, FactorBlocks) or model.groups.factors > 1 or model.sided != "two":
        raise InputError("a certificate needs a two-sided factor_blocks model with one factor")
    if all(rule.procedure.name != "bh" for method in sweep.methods for rule in method.rules):
        raise InputError("procedures: a certificate is about 'bh'")
    if sweep.grid.size > 1 or len(sweep.alpha) > 1:
        raise InputError("a certificate is for one model at one level; see --alpha")
    with writing([output], [spec], force):
        proof = certify(model.groups.tables(), sweep.alpha[0], positive_definite=positive_definite)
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
