import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from mcflow import InputError, plots
from tests.helpers import ROOT, spec

ODD_LABEL = r"_$\notmath{$"


@pytest.fixture(scope="module")
def cube(run_sweep):
    model = {"covariance": ["ar1", "block"], "rho": [0, 0.4, 0.8], "m": [10, 20]}
    procedures = ["bh", {"name": "holm", "label": ODD_LABEL}]
    return run_sweep(
        spec(model, procedures=procedures, estimators="storey", metrics={"fdp_bins": 5})
    )


def drawn(plot, *arguments, **options):
    axes = plot(*arguments, figure=(figure := Figure()), **options)
    figure.savefig(io.BytesIO(), format="png")
    return axes, {text.get_text() for legend in figure.legends for text in legend.get_texts()}


def line(axes, label):
    return next(line for line in axes.lines if line.get_gid() == label)


def test_a_rate_has_its_curves_bands_and_bounds(cube):
    axes, legend = drawn(cube.mcflow.plot, "fdr", bounds=["alpha", "independent"])
    assert [one.get_title() for one in axes][1] == "m = 10, covariance = block"
    bh = cube.sel(m=10, covariance="block", procedure="bh", alpha=0.1)
    assert_allclose(line(axes[1], "bh").get_xydata(), np.column_stack([bh.rho, bh.fdr]))
    assert_allclose(line(axes[1], "independent").get_ydata(), 0.08)
    assert (
        axes[1].collections[-1].get_paths()[0].vertices[:, 1].max()
        == bh.mcflow.interval().upper.max()
    )
    assert legend == {"bh", "alpha", "independent", ODD_LABEL.replace("$", r"\$")}


def test_an_axis_of_names(cube):
    axes, _ = drawn(cube.mcflow.plot, "power", "covariance", m=10, rho=0.4)
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["ar1", "block"]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("covariance", "power")


def test_a_heat_map_shows_the_values(cube):
    part = cube.sel(procedure="bh", covariance="ar1")
    axes, _ = drawn(plots.heat_map, part, "power", "rho", "m")
    assert_allclose(axes.images[0].get_array(), part.power.squeeze())


def test_the_fdp_distribution(cube):
    part = cube.sel(m=20, rho=0.8, covariance="ar1")
    axes, _ = drawn(plots.fdp_distribution, part)
    assert line(axes, "bh").get_ydata()[:-1].sum() == pytest.approx(1)


def test_mse_has_the_efficiency_bound(run_sweep):
    model = {"kind": "mixture", "n": [100, 1000], "theta": [0.5, 0.8], "support": 0.5}
    cube = run_sweep({"replicates": 200, "estimators": ["storey", "oracle"], "model": model})
    axes, _ = drawn(plots.mse, cube)
    assert axes[1].get_yscale() == "log"
    assert_allclose(line(axes[1], "efficiency bound").get_ydata(), [0.96 / 100, 0.96 / 1000])


def test_matrices():
    assert_allclose(drawn(plots.sigma, np.eye(4))[0].images[0].get_array(), np.eye(4))
    assert_allclose(drawn(plots.omega, np.eye(4))[0].images[0].get_array(), np.eye(6))


def test_candidates_and_the_frontier():
    rows = {"family": "lkj", "m": 4, "m0": [1, 4], "ratio": [0.2, 1], "se": 0.1}
    axes, legend = drawn(plots.candidates, pd.DataFrame({**rows, "stage": ["screen", "confirm"]}))
    assert line(axes, "lkj").get_xydata().tolist() == [[1, 1]]
    table = pd.read_csv(ROOT / "workflows/conjecture/frontier.csv")
    (_, right), legend = drawn(plots.frontier, table)
    assert max(line(right, "0.05").get_ydata()) > 1
    assert "0.01" in legend


def test_too_many_panels_are_refused(cube):
    with pytest.raises(InputError, match="first select from"):
        plots.rate(cube.expand_dims(seed=range(50), other=range(40)), "fdr", figure=Figure())
