"""Bad input is refused before any work, with a message that names the cause."""

import pytest

import mcflow
from mcflow import InputError
from tests.helpers import contents, spec

NO_COVARIANCE = {"covariance": None, "rho": None}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (spec(replicate=5), "unknown key 'replicate'; did you mean 'replicates'"),
        (spec({"efect": 1}), "unknown key 'efect'; did you mean 'effect'"),
        (spec({"kind": "gausian"}), "did you mean 'gaussian'"),
        (spec({"covariance": ["ar1", "equicorelated"]}), "did you mean 'equicorrelated'"),
        (spec({"alpha": 0.1}), r"'alpha' is under \[model\]"),
        (spec(procedures=["bh", "bonferoni"]), "did you mean 'bonferroni'"),
        (spec(procedures=["BH", "fdr_bh"]), "'bh' is listed twice"),
        (spec(procedures=[]), "the list is empty"),
        (spec(procedures=["romano_wolf"]), "'romano_wolf' needs bootstrap draws"),
        (
            {
                "procedures": "maxt_oracle",
                "alpha": 1e-4,
                "model": {"kind": "correlation", "d": 3, "n": 9, "graph": "independent"},
            },
            "resamples = 1000: too few",
        ),
        (spec(alpha=[0.05, 5]), "alpha = 5: should be less than 1"),
        (spec(replicates=0), "replicates = 0"),
        (spec(replicates=True), "replicates: expected a number"),
        (spec(metrics={"gama": 0.1}), "did you mean 'gamma'"),
        (spec(metrics={"baseline": "hlom"}), "did you mean 'holm'"),
        (spec(precision={"se": 0.01, "metric": "fdrr"}), "did you mean 'fdr'"),
        (spec({"m": None}), "the key 'm' is missing"),
        (spec({"m": [10, 2.5]}), "m = 2.5"),
        (spec({"m": "12"}), "without quotes"),
        (spec({"rho": ["0.1", "0.5"]}), "without quotes"),
        (spec({"kind": ["gaussian"]}), "one kind of model"),
        (spec({"covariance": [[[1]], [[2]]]}), r"shape \(1, 1\), but m = 12"),
        (spec(procedures=[{"name": "bh", "q": 1}]), "'bh' has no option 'q'"),
        (spec({"m": []}), "m: the list is empty"),
        (spec({"rho": [0.1, "high"]}), "all numbers or all names"),
        (spec({"rho": [0.1, float("nan")]}), "rho = nan"),
        (spec({"rho": [0.1, 1.5]}), "rho = 1.5"),
        (spec({"rho": None}), "the key 'rho' is missing"),
        (spec({"covariance": None}), "'rho' needs a 'covariance'"),
        (spec({"covariance": "equicorrelated", "rho": -0.1, "m": [5, 50]}), "at least -1/49"),
        (spec({"covariance": "toeplitz", "rho": 0.9}), "eigenvalue"),
        (spec({"covariance": "pairwise"}), "the nearest are 10 and 15"),
        (spec({"pi0": 1.2}), "pi0 = 1.2"),
        (spec({"pi0": None}), "'effect' needs 'pi0' or 'm0'"),
        (spec({"effect": None}), "'effect' is missing"),
        (spec({"m0": 3}), "'pi0' or 'm0', not both"),
        (spec({"m0": 13, "pi0": None}), "m0 = 13 is more than m = 12"),
        (spec({"sided": "both"}), "sided = 'both'"),
        (spec({**NO_COVARIANCE, "covariance_file": "absent.csv"}), "absent.csv"),
        (spec({"m": 10**8}), "m = 100000000"),
        (spec({"m": 20_000, "covariance": "lkj"}), "past the limit"),
        (spec({"covariance": "lkj", "draws": 10**12}), "the limit is 10,000,000"),
        (spec({"covariance": "lkj", "draws": 10**4, "effect": list(range(1000))}), "the limit is"),
    ],
)
def test_a_bad_spec_is_refused_and_nothing_is_written(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mcflow.run(keys, tmp_path / "cube")
    assert not (tmp_path / "cube").exists()


def test_an_impossible_corner_of_a_large_grid_is_found(tmp_path):
    model = {"covariance": "equicorrelated", "m": list(range(2, 103)), "effect": list(range(99))}
    with pytest.raises(InputError, match="at least -1/101"):
        mcflow.run(spec({**model, "rho": [-0.01, 0, 0.5]}), tmp_path)


@pytest.mark.parametrize("target", [".", "thesis.tex"])
def test_something_else_is_never_overwritten(tmp_path, target):
    (tmp_path / "thesis.tex").write_text("three years")
    with pytest.raises(InputError, match="something other than an mcflow store"):
        mcflow.run(spec(), tmp_path / target)
    assert contents(tmp_path) == {tmp_path / "thesis.tex": b"three years"}


def test_a_key_with_no_effect_is_pointed_out(caplog):
    mcflow.Sweep.load(spec({"covariance": "lkj"})).check()
    assert "'rho' has no effect" in caplog.text


def test_a_url_with_credentials_is_refused_without_repeating_them():
    with pytest.raises(InputError, match="credentials") as refusal:
        mcflow.run(spec(), "s3://key:hunter2@bucket/cube")
    assert "hunter2" not in str(refusal.value)
