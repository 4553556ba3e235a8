"""The exact engine, the tilted sampler and the checker, beyond step-up procedures on z tests."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, stats

import mcflow
from mcflow import InputError
from mcflow.conjecture.hunt.estimates import even_ratio
from mcflow.contracts import Rule
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.procedures import build
from tests.helpers import ROOT

BLOCKS = {
    "noisy": [(7, 0, 0.6), (4, 2.5, -0.8)],
    "pure": [(1, 0, 1), (1, 2.4, 1), (2, 4.1, 1)],
    "mixed": [(12, 0, 0.3), (3, 0, -0.9), (3, 3.1, -1)],
}


def simulated(blocks, procedures, client, replicates=200_000, **keys):
    model = {"kind": "factor_blocks", "blocks": blocks, "sampler": "statistics", **keys}
    spec = {"alpha": 0.2, "procedures": procedures, "model": model}
    return mcflow.run(spec, None, client, replicates=replicates).squeeze("alpha")


def assert_agrees(rates, cell):
    for name, value in ("fdr", rates.value), ("fwer", rates.fwer), ("power", rates.power):
        assert abs(cell[name] - value) < 4 * cell[f"{name}_se"] + 1e-6, name


@pytest.mark.parametrize("sided", ["one", "two"])
@pytest.mark.parametrize("kind", BLOCKS)
@pytest.mark.slow
def test_step_downs_and_two_stages_agree_with_plain_simulation(kind, sided, client):
    names = ["holm", "gbs", "benjamini_liu", "bky", "tsbh", "storey", "bh_oracle", "dunnett"]
    cube = simulated(BLOCKS[kind], names, client, sided=sided)
    for name in names:
        rates = mcflow.exact_fdr(BLOCKS[kind], 0.2, procedure=name, sided=sided, tolerance=1e-5)
        assert_agrees(rates, cube.sel(procedure=name))


@pytest.mark.parametrize(("kind", "df"), [("noisy", 3), ("pure", 12)])
def test_t_tests_agree_with_plain_simulation(kind, df, client):
    cube = simulated(BLOCKS[kind], names := ["bh", "holm"], client, df=df)
    for name in names:
        rates = mcflow.exact_fdr(BLOCKS[kind], 0.2, procedure=name, df=df, tolerance=1e-5)
        assert_agrees(rates, cube.sel(procedure=name))


@pytest.mark.parametrize("name", ["holm", "gbs", "bky", "storey"])
def test_three_independent_tests_by_enumeration(name):
    """All that these rules compare a p-value with is in the grid."""
    q, means = 0.2 / 1.2, np.array([0, 0, 2.0])
    edges = {0, 0.5, 1, *build("holm").steps.critical_values(3, 0.2)}
    edges |= {*build("gbs").steps.critical_values(3, 0.2)}
    edges |= {x * k / n for x in (q, 0.1) for k in (1, 2, 3) for n in (1, 2, 3, 4)}
    edges = np.unique(np.round(list(edges), 14))
    cutoffs = stats.norm.isf(edges / 2)
    chances = np.diff(
        stats.norm.sf(cutoffs - means[:, None]) + stats.norm.sf(cutoffs + means[:, None])
    )
    cells = np.array(list(product(range(len(edges) - 1), repeat=3)))
    found = mcflow.reject((edges[cells] + edges[cells + 1]) / 2, name, alpha=0.2, given="p")
    fdp = found[:, :2].sum(axis=1) / np.maximum(found.sum(axis=1), 1)
    rates = mcflow.exact_fdr([(2, 0, 0), (1, 2, 0)], 0.2, procedure=name)
    assert rates.value == pytest.approx(chances[range(3), cells].prod(axis=1) @ fdp, abs=1e-10)
    assert rates.error < 1e-9


def test_t_tests_in_closed_form():
    rates = mcflow.exact_fdr([(1, 0, 0.5), (1, 3, 0.5)], procedure="bonferroni", df=4)
    cutoff = stats.t.isf(0.0125, 4)
    assert rates.fwer == pytest.approx(0.025, abs=1e-10)
    assert rates.power == pytest.approx(stats.ncf.sf(cutoff**2, 1, 4, 9), abs=1e-9)
    dunnett = mcflow.exact_fdr(
        [(6, 0, 0.5**0.5)], procedure="dunnett_stepdown", df=5, tolerance=1e-7
    )
    assert dunnett.fwer == pytest.approx(0.05, 1e-5)


def test_a_long_step_down():
    """With no signal, Holm errs when Bonferroni does."""
    rates = mcflow.exact_fdr([(3000, 0, 0.6)], procedure="holm", sided="one")
    cutoff = stats.norm.isf(0.05 / 3000)
    expected, _ = integrate.quad(
        lambda z: stats.norm.pdf(z) * (1 - stats.norm.cdf((cutoff - 0.6 * z) / 0.8) ** 3000), -9, 9
    )
    assert rates.fwer == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("df", "sided"), [(None, "two"), (4, "two"), (9, "one")])
def test_the_tilted_sampler_is_unbiased_and_sharper(df, sided, client):
    def mine(p, alpha):
        return (p <= 3 * alpha) & (p.min(axis=1, keepdims=True) <= alpha / 20)

    names, keys = (
        ["holm", "closed_bh", "bh_oracle", mine],
        {"sided": sided} | ({"df": df} if df else {}),
    )
    plain = simulated(BLOCKS["noisy"], names, client, **keys)
    tilted = simulated(BLOCKS["noisy"], names, client, 50_000, sampler="tilted", **keys)
    for rate in "fdr", "fwer":
        se = np.hypot(plain[f"{rate}_se"], tilted[f"{rate}_se"].values)
        assert (abs(plain[rate] - tilted[rate].values) < 4 * se).all()
    assert (tilted.fdr_se < 2 * plain.fdr_se.values).sel(procedure="holm")
    groups = FactorBlocks(blocks=BLOCKS["noisy"], **keys).groups
    ratio, se = even_ratio(groups, Rule(build("holm"), 0.2), "fwer", 4096, 16, 0)
    exact = mcflow.exact_fdr(groups, 0.2, procedure="holm", tolerance=1e-5)
    assert abs(ratio - exact.fwer / 0.2) < 4 * se < 0.02


@pytest.mark.parametrize("name", ["bky", "tsbh", "storey", "gbs", "hochberg"])
@pytest.mark.parametrize(
    "blocks", [[(1, 0, 0.6), (1, 2, -0.5)], BLOCKS["pure"][:2] * 1 + [(1, 4, 1)]]
)
def test_the_checker_encloses_the_exact_value(name, blocks):
    proof, rates = (
        mcflow.certify(blocks, 0.2, procedure=name),
        mcflow.exact_fdr(blocks, 0.2, procedure=name),
    )
    assert float(proof.fdr_lower) <= rates.value <= float(proof.fdr_upper) < rates.value + 1e-7


def test_the_published_value_of_closed_bh():
    proof = mcflow.certify([(1, 0, 1), (1, 4.367, 0.99)], procedure="closed_bh")
    assert float(proof.fdr_lower) / 0.05 == pytest.approx(1.026065, abs=2e-6)
    assert mcflow.verify(proof.certificate).verdict == "proved"
    assert mcflow.verify(proof.certificate | {"procedure": "bh"}).verdict == "refuted"


def test_a_certificate_lists_the_critical_values_of_our_own_rule():
    class Greedy:
        direction = "down"

        def critical_values(self, m, alpha):
            return np.full(m, alpha * 0.6)

    certificate = mcflow.certify([(2, 0, 0.3)], procedure=Greedy()).certificate
    assert certificate["procedure"] == {"direction": "down", "critical_values": ["0.03", "0.03"]}
    assert mcflow.verify(certificate).verdict == "proved"
    for procedure, message in [
        ({"direction": "up", "critical_values": [0.3, 0.1]}, "do not decrease"),
        ("hommel", "should be one of"),
    ]:
        with pytest.raises(InputError, match=message):
            mcflow.verify(certificate | {"procedure": procedure})
    with pytest.raises(InputError, match="up to 4"):
        mcflow.certify([(5, 0, 0.3)], procedure="bky")
    with pytest.raises(InputError, match="no certificate"):
        mcflow.certify([(2, 0, 0.3)], procedure="hommel")


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("workflows/*/certificates/*_m_*.json")), ids=lambda path: path.stem
)
def test_the_certificates_of_the_atlas(path):
    assert mcflow.verify(path).verdict == "proved"
