"""Graphs of groups: against textbook tests, by enumeration, and under awkward nulls."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from mcflow import InputError, adjust, infer_group, procedures
from mcflow.evidence import Evidence, Student
from mcflow.graphs.contrast import contrast_of
from mcflow.statistics.linear import FlipDraws
from tests.graphs.test_validity import CEILING, REPLICATES

RNG = np.random.default_rng(4)
GROUPS, AGE = np.repeat(["control", "patient"], [14, 10]), RNG.normal(40, 10, 24)
RECORDINGS = RNG.normal(size=(24, 120, 5))
RECORDINGS[:, :, 1] += RECORDINGS[:, :, 0]
RECORDINGS[14:, :, 3] += 0.8 * RECORDINGS[14:, :, 2]
Z = np.array([np.arctanh(np.corrcoef(x.T)[np.triu_indices(5, 1)]) for x in RECORDINGS])


def edges(graph):
    return np.flatnonzero(graph["significant"]).tolist()


def test_one_group_is_students_test():
    graph, theirs = infer_group(RECORDINGS[:14]), stats.ttest_1samp(Z[:14], 0)
    np.testing.assert_allclose(graph["p"], theirs.pvalue)
    np.testing.assert_allclose(graph["r"], np.tanh(Z[:14].mean(axis=0)))
    assert edges(graph) == [0]


def test_two_groups_are_welchs_test():
    graph, theirs = (
        infer_group(RECORDINGS, GROUPS),
        stats.ttest_ind(Z[14:], Z[:14], equal_var=False),
    )
    np.testing.assert_allclose(graph["statistic"], theirs.statistic)
    assert graph["df"] == pytest.approx(stats.hmean(theirs.df))
    np.testing.assert_allclose(graph["r_by_level"].sel(level="patient"), np.tanh(Z[14:].mean(0)))
    assert edges(graph) == [7] and graph.attrs["contrast"] == "patient (10) minus control (14)"
    backwards = infer_group(RECORDINGS, GROUPS, levels=["patient", "control"])
    np.testing.assert_allclose(backwards["r"], -graph["r"])


def test_pairs_are_a_test_of_the_differences():
    graph = infer_group(RECORDINGS[4:], GROUPS[4:], paired=True)
    np.testing.assert_allclose(graph["p"], stats.ttest_rel(Z[14:], Z[4:14]).pvalue)


def test_a_slope_with_a_covariate_of_words():
    graph = infer_group(RECORDINGS, AGE, pd.DataFrame({"group": GROUPS}))
    design = np.c_[np.ones(24), GROUPS == "patient", AGE]
    np.testing.assert_allclose(graph["p"], [sm.OLS(z, design).fit().pvalues[-1] for z in Z.T])


def test_the_step_down_against_all_flips():
    signs = np.array(list(product([-1, 1], repeat=8)))
    null = np.abs(stats.ttest_1samp(signs[:, :, None] * Z[12:20], 0, axis=1).statistic)
    order = np.argsort(-null[-1])
    maxima = np.maximum.accumulate(null[:, order[::-1]], axis=1)[:, ::-1]
    exact = np.maximum.accumulate((maxima >= null[-1, order]).mean(axis=0))
    ours = infer_group(RECORDINGS[12:20], resamples=40_000)["p_adjusted"][order]
    assert (abs(ours - exact) <= 4 * np.sqrt(exact * (1 - exact) / 40_000) + 1e-4).all()


def test_each_draw_is_the_statistic_of_flipped_residuals():
    design = contrast_of(24, GROUPS, np.c_[AGE, AGE**2], False, None).design
    signs = 1 - 2 * (np.random.default_rng(9).random((5, 24)) < 0.5)
    expected = [design.test(row[:, None] * design.null_residuals(Z))[0] for row in signs]
    np.testing.assert_allclose(next(FlipDraws(design, Z, 9, 5).chunks(0)), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("sizes", "ratio", "shift"), [((30, 10), 2, 0), ((30, 10), 2, 1.5), ((12, 25), 3, 1.5)]
)
@pytest.mark.slow
def test_the_level_under_unequal_variances_and_a_confounded_covariate(sizes, ratio, shift):
    rng, groups, found = np.random.default_rng(1), np.repeat([0, 1], sizes), []
    for seed in range(REPLICATES):
        age = rng.normal(size=len(groups)) + shift * groups
        z = rng.normal(size=(len(groups), 45)) * ratio ** groups[:, None] + shift * age[:, None]
        design = contrast_of(len(groups), groups, age if shift else None, False, None).design
        t, df = design.test(z)
        evidence = Evidence(t[None], Student(df), {"permutation": FlipDraws(design, z, seed, 99)})
        found.append(
            [
                procedures.build(name).reject(evidence, 0.05).any()
                for name in ("westfall_young_stepdown", "holm")
            ]
        )
    assert (np.mean(found, axis=0) <= CEILING).all() and np.mean(found) > 0.025


class Halved:
    """A user's procedure."""

    def adjusted(self, evidence):
        return np.minimum(1, 2 * evidence.m * evidence.p)

    def reject(self, evidence, alpha):
        return self.adjusted(evidence) <= alpha


def test_any_procedure_on_p_values():
    graph = infer_group(RECORDINGS, GROUPS, procedure="bh", beside=[Halved(), "maxt"])
    np.testing.assert_allclose(graph["p_adjusted"], adjust(graph["p"], "bh"))
    assert graph["edges_by_procedure"].values.tolist() == [1, 1, 1]


def test_regions_are_matched_by_name_and_confounds_by_subject(caplog):
    frames = [pd.DataFrame(x, columns=list("abcde")) for x in RECORDINGS]
    frames[3], frames[5] = frames[3].iloc[:, ::-1], frames[5].drop(columns="e")
    motion = RNG.normal(size=(24, 120, 1))
    moved = [
        frame + 3 * shift * np.ones(frame.shape)
        for frame, shift in zip(frames, motion, strict=True)
    ]
    graph = infer_group(moved, confounds=motion)
    assert graph["tests"] == 6 and "recording 6: e" in caplog.text
    assert edges(graph) == [0, 7] and infer_group(moved)["edges"] == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": GROUPS[1:]}, "each of the 24"),
        ({"groups": np.arange(24) % 3}, "needs two groups"),
        ({"groups": GROUPS, "levels": ["control", "patent"]}, "needs two groups"),
        ({"groups": GROUPS, "paired": True}, "as many"),
        ({"groups": GROUPS, "covariates": GROUPS}, "apart completely"),
        ({"groups": np.arange(24) == 0}, "too few"),
        ({"covariates": {"age": [np.nan, *AGE[1:]]}}, "'age' is missing for recording 1"),
        ({"paired": True}, "need 'groups'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        infer_group(RECORDINGS, **arguments)
