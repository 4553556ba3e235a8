import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import mcflow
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
    assert [one.get_title() for one in axes][1] == "m = 10, block"
    bh = cube.sel(m=10, covariance="block", procedure="bh", alpha=0.1)
    assert_allclose(line(axes[1], "bh").get_xydata(), np.column_stack([bh.rho, bh.fdr]))
    assert_allclose(line(axes[1], "independent").get_ydata(), 0.08)
    assert (
        axes[1].collections[0].get_paths()[0].vertices[:, 1].max()
        == bh.mcflow.interval().upper.max()
    )
    assert legend == {
        "BH",
        "level α",
        "independent bound",
        ODD_LABEL.replace("$", r"\$"),
    }


def test_an_axis_of_names(cube):
    axes, _ = drawn(cube.mcflow.plot, "power", "covariance", m=10, rho=0.4)
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["AR(1)", "block"]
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


def mine(p, alpha):
    return p <= alpha / p.shape[1]


@pytest.fixture(scope="module")
def listed(run_sweep):
    procedures = ["sidak", mine, {"name": "storey", "lambda": 0.8}, "bonferroni", "bh"]
    model = {"covariance": ["equicorrelated", "ar1"], "rho": [0, 0.4, 0.8], "effect": [2, 3]}
    return run_sweep(spec(model, procedures=procedures))


def names(axes):
    return [one.get_label() for one in axes.lines if one.get_gid() != "alpha"]


def test_procedures_come_in_the_specs_order_under_their_usual_names(listed, tmp_path):
    axes, _ = drawn(listed.mcflow.plot, "power", "rho", effect=2)
    assert names(axes[0]) == ["Šidák", "mine", "Storey (λ = 0.8)", "Bonferroni", "BH"]
    assert [one.get_title() for one in axes] == ["equicorrelated", "AR(1)"]
    chosen, _ = drawn(listed.mcflow.plot, "power", "rho", effect=2, procedure=["bh", "sidak"])
    assert names(chosen[0]) == ["BH", "Šidák"]
    assert line(chosen[0], "bh").get_color() == line(axes[0], "bh").get_color()
    merged = mcflow.merge([listed])
    assert names(drawn(merged.mcflow.plot, "power", "rho", effect=2)[0][0]) == names(axes[0])


def test_rows_and_columns(listed):
    axes, _ = drawn(listed.mcflow.plot, ["fdr", "power"], "rho", row="effect", col="covariance")
    assert axes[5].get_subplotspec().get_geometry() == (4, 2, 5, 5)
    cell = listed.sel(procedure="bh", effect=2, covariance="ar1", alpha=0.1)
    assert_allclose(line(axes[1], "bh").get_ydata(), cell.fdr)
    assert_allclose(line(axes[5], "bh").get_ydata(), cell.power)
    assert [any(x.get_gid() == "alpha" for x in one.lines) for one in axes[::4]] == [True, False]
    assert axes[0].get_ylim() == axes[3].get_ylim() != axes[4].get_ylim()
    for one in axes:
        low, high = one.get_ylim()
        assert all(low <= min(x.get_ydata()) and max(x.get_ydata()) <= high for x in one.lines)
    with pytest.raises(InputError, match="no place is left for effect"):
        listed.mcflow.plot("fdr", "rho", hue="alpha", row="procedure", col="covariance")


def test_the_users_axes_are_drawn_on_and_their_figure_is_left_alone(listed):
    left, middle, right = (figure := Figure((9, 2))).subplots(1, 3)
    one = listed.sel(effect=2, covariance="ar1")
    assert one.mcflow.plot("fdr", ax=left, legend=False) is left
    assert list(one.mcflow.plot(["fwer", "power"], ax=[middle, right])) == [middle, right]
    assert (left.get_legend(), right.get_legend().get_texts()[0].get_text()) == (None, "Šidák")
    assert (figure.get_size_inches().tolist(), len(figure.axes)) == ([9, 2], 3)
    assert not figure.legends and figure.get_layout_engine() is None
    with pytest.raises(InputError, match=r"4 panel.*select from covariance, effect"):
        listed.mcflow.plot("fdr", "rho", ax=left)


def test_curves_that_coincide_both_show(listed):
    axes, _ = drawn(listed.mcflow.plot, "power", "rho", effect=2, covariance="ar1")
    under, over = line(axes, "mine"), line(axes, "bonferroni")
    assert_allclose(under.get_ydata(), over.get_ydata())
    assert under.get_linewidth() > over.get_linewidth()
    assert under.get_markersize() > over.get_markersize()
    assert over.get_markerfacecolor() == "none" and over.is_dashed()


@pytest.mark.parametrize("x", ["covariance", "procedure", "hypothesis"])
def test_nothing_joins_labels_that_have_no_order(x, run_sweep):
    cube = run_sweep(spec({"covariance": ["ar1", "block"], "m": 4}, metrics={"power": "each"}))
    for axes in np.ravel(drawn(cube.mcflow.plot, "power_each", x)[0]):
        assert {one.get_linestyle() for one in axes.lines} == {"None"}
        assert all(isinstance(one, LineCollection) for one in axes.collections)


def test_a_mean_over_draws_has_its_band(run_sweep):
    mean = run_sweep(spec({"covariance": "lkj", "rho": None, "draws": 3, "effect": [2, 3]}))
    mean = mean.mcflow.over_draws(procedure="bh", alpha=0.1)
    top = drawn(mean.mcflow.plot, "power")[0].collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(float((mean.power + 1.96 * mean.power_se).max()), rel=1e-4)
