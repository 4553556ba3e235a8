# ruff: noqa: E501
"""Procedures that use Sigma. The values for dBH are those of Fithian and Lei's R package."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mcflow
from mcflow import InputError
from mcflow.conjecture.bounds import given_sigma
from mcflow.covariance.conditional import residual_variances
from mcflow.covariance.dense import dense_root
from mcflow.covariance.joint import JointNull
from mcflow.covariance.roots import BlockRoot
from mcflow.evidence import Evidence, Normal, Student
from mcflow.models.gaussian import Gaussian
from mcflow.procedures import build
from mcflow.procedures.dbh import dbh, dby
from mcflow.procedures.shifted import shift
from tests.helpers import cli
from tests.procedures import references

Z = np.array([3.6, 2.9, 2.45, -0.4, -2.3, 1.1, 2.2, 0.3])
FAMILIES = [
    {"covariance": "independent"},
    {"covariance": "equicorrelated", "rho": 0.6},
    {"covariance": "block", "rho": -0.2, "block_size": 4},
    {"covariance": "ar1", "rho": -0.7},
    {"covariance": "toeplitz", "correlations": [0.4, -0.1]},
    {"covariance": "factor", "rho": 0.7},
    {"covariance": "lkj"},
    {"covariance": "pairwise"},
]


def ar1(rho, m=8):
    return rho ** abs(np.subtract.outer(range(m), range(m)))


def evidence_of(z, root, df=None, sided="two"):
    law = Student(df, sided == "two") if df else Normal(sided == "two")
    return Evidence(np.atleast_2d(z), law, find_joint=lambda: JointNull.of(root, law))


def listed(found):
    return (np.flatnonzero(found) + 1).tolist()


@pytest.mark.parametrize(
    ("rho", "df", "sided", "rule", "loads", "kept"),
    [
        (0.8, None, "two", dbh(), {2: .010061791, 3: .034287406, 5: .050182126, 7: .048121108}, [1, 2, 3, 7]),
        (0.8, None, "two", dby(), {3: .040981096, 5: .065615592, 7: .068238373}, [1, 2, 3]),
        (0.8, None, "one", dbh(gamma=1), {2: .003731243, 3: .014269275, 7: .027477338}, [1, 2, 3, 7]),
        (0.8, 20, "two", dbh(), {1: .007957977, 2: .029488965, 3: .068157284, 5: .083996663, 7: .078573302}, [1, 2]),
        (-0.5, None, "two", dbh(), {2: .010058616, 3: .032107961, 5: .045207729, 7: .046265941}, [1, 2, 3, 5, 7]),
        (-0.5, 20, "two", dbh(), {1: .007612096, 2: .032048855, 3: .068169822, 5: .077573053, 7: .079524186}, [1, 2]),
    ],
)  # fmt: skip
def test_published_integrals(rho, df, sided, rule, loads, kept):
    evidence = evidence_of(Z, dense_root(ar1(rho), 8), df, sided)
    _, places, found, _ = rule.calibrated(evidence, 0.05)
    by_place = dict(zip(places + 1, found, strict=True))
    assert {i: by_place[i] for i in loads} == pytest.approx(loads, abs=2e-8)
    assert (places[found <= 0.05] + 1).tolist() == kept


@pytest.mark.parametrize("keys", FAMILIES, ids=lambda keys: keys["covariance"])
@pytest.mark.parametrize(("m", "df", "sided"), [(21, None, "two"), (10, 4, "two"), (10, 9, "one")])
def test_the_integral_is_that_between_all_knots(keys, m, df, sided):
    root, rng = Gaussian(m=m, **keys).root, np.random.default_rng(m)
    sigma = root.matrix()
    z = rng.multivariate_normal(np.zeros(m), sigma, 30, method="eigh") * 1.6 + 0.5
    rows, places, loads, _ = dbh().calibrated(evidence := evidence_of(z, root, df, sided), 0.2)
    for k in np.argsort(abs(loads - 0.2))[:3]:
        expected = references.dbh_load(z[rows[k]], places[k], 0.2, 0.9, sigma, df, sided)
        assert loads[k] == pytest.approx(expected, rel=1e-6)
    assert ((dbh().calibrated(evidence, 0.2, is_decision=True)[2] <= 0.2) == (loads <= 0.2)).all()


def test_pruning_has_its_law_and_follows_the_seed():
    """BH at 0.045 rejects five, so each of the four that are kept stays with chance 4 / 5."""
    found = mcflow.reject(np.tile(Z, (20_000, 1)), "dbh", sigma=ar1(0.8), seed=1)
    assert listed(found.any(axis=0)) == [1, 2, 3, 7]
    assert found.sum(axis=1).tolist().count(4) / 20_000 == pytest.approx(0.8**4, abs=4 * 0.0035)
    for seed, is_same in (1, True), (2, False):
        again = mcflow.reject(np.tile(Z, (50, 1)), "dbh", sigma=ar1(0.8), seed=seed)
        assert (again == found[:50]).all() == is_same


def test_dbh_is_bh_under_independence_and_dby_contains_by():
    z = np.random.default_rng(0).standard_normal((500, 30)) + np.linspace(0, 3, 30)
    plain = mcflow.reject(z, {"name": "dbh", "gamma": 1}, sigma="independent")
    assert (plain == mcflow.reject(z, "bh")).all()
    first, second = (mcflow.reject(z, "dby", sigma=ar1(0.8, 30), seed=seed) for seed in (0, 1))
    assert (first == second).all()
    assert (first >= mcflow.reject(z, "by")).all()


@pytest.mark.parametrize(
    ("keys", "fdr", "power"),
    [
        ({"m": 1000, "m0": 990, "rho": 0.8, "effect": 3.193936}, 0.0420, 0.3095),
        ({"m": 1000, "m0": 990, "rho": -0.8, "effect": 3.234080}, 0.0515, 0.3036),
        ({"m": 100, "m0": 90, "rho": 0.8, "effect": 4.141826, "df": 5}, 0.0368, 0.3234),
    ],
)
def test_the_rows_of_the_paper(keys, fdr, power, client):
    """Theirs have 1,000 replicates, so three times our error."""
    model = {"covariance": "ar1", "placement": "first", **keys}
    cube = mcflow.run({"procedures": "dbh", "model": model}, None, client, replicates=9000)
    assert abs(cube.fdr - fdr) < 3 * math.hypot(1, 3) * cube.fdr_se
    assert abs(cube.power - power) < 3 * math.hypot(1, 3) * cube.power_se


@pytest.mark.parametrize(
    ("rho", "a", "found", "bound"),
    [(0.8, 1.590954067e-8, [1, 2], 0.223729566), (-0.5, 5.466241388e-4, [1, 2, 3], 0.101001852)],
)
def test_shifted_values(rho, a, found, bound):
    assert math.exp(shift(JointNull(dense_root(ar1(rho), 8)), 0.05)[1].log_a) == pytest.approx(a)
    assert listed(mcflow.reject(Z, "shifted_bh", sigma=ar1(rho))) == found
    assert given_sigma(ar1(rho), 0.05) == pytest.approx(bound, 1e-8)


@pytest.mark.parametrize("keys", FAMILIES[:-2], ids=lambda keys: keys["covariance"])
def test_shifted_bh_by_its_definition_in_each_structure(keys):
    sigma = (root := Gaussian(m=10, **keys).root).matrix()
    assert residual_variances(root) == pytest.approx(1 / np.diag(np.linalg.inv(sigma)))
    z = np.random.default_rng(1).standard_normal((12, 10)) + np.linspace(0, 3, 10)
    expected = [references.shifted_bh(row, 0.1, sigma) for row in z]
    assert (mcflow.reject(z, "shifted_bh", alpha=0.1, sigma=keys) == expected).all()


def test_shifted_bh_is_bonferroni_where_sigma_is_singular():
    z = np.random.default_rng(1).standard_normal((200, 6)) * 2
    assert (
        mcflow.reject(z, "shifted_bh", sigma="pairwise") == mcflow.reject(z, "bonferroni")
    ).all()


def cutoffs(name, root, df=None, sided="two", alpha=0.05):
    evidence = evidence_of(np.zeros(root.m), root, df, sided)
    return evidence.law.score(build(name).steps_in(evidence, alpha).critical_values(root.m, alpha))


def test_published_dunnett_values():
    down = cutoffs("dunnett_stepdown", BlockRoot(5, 5, 0.5))
    assert down[[0, 2, 3, 4]] == pytest.approx([2.5115, 2.3489, 2.2121, 1.96], abs=1e-4)
    down = cutoffs("dunnett_stepdown", BlockRoot(3, 3, 0.5), 20)
    assert down == pytest.approx([2.5404, 2.3787, stats.t.isf(0.025, 20)], abs=6e-5)
    rho = 1 / (1 + math.sqrt(2))  # PlatformDesign's two arms
    found = cutoffs("dunnett", BlockRoot(2, 2, rho), sided="one", alpha=0.025)
    assert found[0] == pytest.approx(2.220604, abs=2e-5)


@pytest.mark.parametrize(("groups", "df"), [(2, 3), (3, None), (5, 2), (12, 40), (60, 1e4)])
@pytest.mark.parametrize("alpha", [0.001, 0.3])
def test_tukey_is_the_studentised_range(groups, df, alpha):
    root = Gaussian(m=math.comb(groups, 2), covariance="pairwise").root
    for name in "tukey", "maxt_oracle":
        width = cutoffs(name, root, df, alpha=alpha)[0] * math.sqrt(2)
        assert stats.studentized_range.sf(width, groups, df or np.inf) == pytest.approx(alpha, 2e-5)


def chance_of_any(sigma, cutoff, sided="two"):
    m = len(sigma)
    law = stats.multivariate_normal(np.zeros(m), sigma, allow_singular=True, seed=0)
    return 1 - law.cdf(
        np.full(m, cutoff), lower_limit=np.full(m, -cutoff if sided == "two" else -9)
    )


@pytest.mark.parametrize("keys", FAMILIES, ids=lambda keys: keys["covariance"])
@pytest.mark.parametrize("sided", ["one", "two"])
@pytest.mark.slow
def test_the_oracle_spends_nearly_all_of_alpha(keys, sided):
    root = Gaussian(m=6, **keys).root
    spent = chance_of_any(root.matrix(), cutoffs("maxt_oracle", root, sided=sided)[0], sided)
    assert 0.0492 < spent < 0.05005


@pytest.mark.parametrize("loadings", [[0.3, -0.9, 0.6, 0.6], [0.3, -0.9, 0.6] * 3, None])
def test_a_step_down_tests_each_score_among_those_left(loadings):
    sigma = ar1(0.8, 5) if loadings is None else np.outer(loadings, loadings)
    np.fill_diagonal(sigma, 1)
    z = np.random.default_rng(2).uniform(2, 3, (60 // len(sigma), len(sigma)))
    for row, found in zip(z, mcflow.reject(z, "dunnett_stepdown", sigma=sigma), strict=True):
        last = found & (row == row[found].min(initial=9))
        if found.any():
            left = last | ~found
            assert chance_of_any(sigma[np.ix_(left, left)], row[left].max()) < 0.0501
        if not found.all():
            margin = 0.0499 if loadings else 0.046
            assert chance_of_any(sigma[np.ix_(~found, ~found)], row[~found].max()) > margin


def test_the_oracle_has_the_power_of_dunnett(client):
    model = {"m": 4, "m0": 0, "effect": 4.047, "covariance": "equicorrelated", "rho": 0.5}
    keys = {"alpha": 0.005, "procedures": ["maxt_oracle", "bonferroni"], "model": model}
    cube = mcflow.run(keys, None, client, replicates=400_000).squeeze()
    exact = [
        mcflow.exact_fdr(Gaussian(**model), 0.005, procedure=name).power
        for name in ("bonferroni", "dunnett")
    ]
    assert (abs(cube.power - exact) < 4 * cube.power_se).all()
    assert exact[1] - exact[0] > 0.005


def test_labels_are_matched_and_missing_values_left_out():
    names = list("abcdefgh")
    z, sigma = pd.Series(Z, names), pd.DataFrame(ar1(0.8), names, names)
    found = mcflow.reject(z, "dby", sigma=sigma.iloc[[4, 1, 7, 0, 2, 6, 3, 5], ::-1])
    assert found[found].index.tolist() == ["a", "b", "c"]
    gap = mcflow.reject(z.where(z != 2.9), "dby", sigma=sigma)
    assert not gap["b"]
    assert gap.drop("b").equals(mcflow.reject(z.drop("b"), "dby", sigma=sigma))
    with pytest.raises(InputError, match="no row for 'a'"):
        mcflow.reject(z, "dbh", sigma=sigma.iloc[1:, 1:])


def test_a_function_of_our_own_gets_everything():
    def mine(statistics, alpha, sigma, df, sided, rng):
        assert (sigma[0, 1], df, sided) == (0.8, 7, "one")
        return statistics > 2.4 + 0 * rng.random()

    family = {"covariance": "ar1", "rho": 0.8}
    assert listed(mcflow.reject(Z, mine, sigma=family, df=7, sided="one")) == [1, 2, 3]
    assert mcflow.reject([np.inf, 2.2, -np.inf], "dbh", sigma=family)[::2] == [True, True]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("dbh", {}, "needs sigma"),
        ("dbh", {"sigma": np.eye(3)}, "but m = 8"),
        ("dbh", {"sigma": "lkj"}, "random family"),
        ("dbh", {"sigma": {"covariance": "ar1", "rh": 0.5}}, "rho"),
        ("shifted_bh", {"sigma": "independent", "df": 5}, "two-sided z tests"),
        ("tukey", {}, "all pairs"),
        ("romano_wolf", {}, "resamples observations"),
        ("e_bh", {}, "negative"),
        ("bh", {"df": 0}, "df"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(InputError, match=message):
        mcflow.reject(Z, name, **options)


def test_the_command(tmp_path):
    names, order = list("abcdefgh"), [4, 1, 7, 0, 2, 6, 3, 5]
    pd.DataFrame({"gene": names, "beta": Z / 9, "z": Z}).to_csv(tmp_path / "z.csv", index=False)
    pd.DataFrame(ar1(0.8), names, names).iloc[order, order].to_csv(tmp_path / "sigma.csv")
    for sigma in tmp_path / "sigma.csv", '{covariance="ar1", rho=0.8}':
        words = "reject", tmp_path / "z.csv", "--sigma", sigma, "-p", "dby"
        assert cli(*words, "-o", tmp_path / "out.csv").exit_code == 0
        assert pd.read_csv(tmp_path / "out.csv").query("significant").gene.tolist() == [
            "a",
            "b",
            "c",
        ]
    for header, message in ("t value", "give --df"), ("p", "--given p"):
        (tmp_path / "other.csv").write_text(f"gene,{header}\na,0.01\nb,0.5\n")
        assert message in cli("reject", tmp_path / "other.csv").stderr
