"""What a simulation counts, replicate by replicate, against the naive procedures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mcflow
from mcflow.contracts import Rule, Sample
from mcflow.evidence import Evidence, Normal
from mcflow.pi0.estimate import is_surely_truncated
from mcflow.procedures import build
from mcflow.procedures.rules import count_outcomes
from mcflow.randomness import Workspace
from tests import naive


@pytest.mark.parametrize("two_sided", [True, False])
@pytest.mark.parametrize("nulls", ["first", "scattered", "moving"])
@pytest.mark.parametrize(("m", "replicates"), [(1, 60), (3, 300), (40, 140), (200, 70), (1600, 3)])
def test_every_procedure_matches_its_definition(m, replicates, nulls, two_sided):
    rng = np.random.default_rng(m)
    is_null = {
        "first": np.arange(m) < 0.6 * m,
        "scattered": rng.random(m) < 0.6,
        "moving": rng.random((replicates, m)) < 0.6,
    }[nulls]
    z = rng.normal(size=(replicates, m)) + rng.normal(size=(replicates, 1)) + 2.5 * ~is_null
    p = 2 * stats.norm.sf(abs(z)) if two_sided else stats.norm.sf(z)
    cases = [(name, alpha) for name in naive.PROCEDURES for alpha in (0.05, 0.4)]
    rules = [Rule(build(name), alpha) for name, alpha in cases]

    outcomes = count_outcomes(rules, Sample(Evidence(z, Normal(two_sided)), is_null), Workspace())

    for row, (name, alpha) in enumerate(cases):
        rejected = np.array([naive.PROCEDURES[name](line, alpha) for line in p])
        assert (outcomes.rejections[row] == rejected.sum(1)).all(), name
        assert (outcomes.false_rejections[row] == (rejected & is_null).sum(1)).all(), name
        if name == "storey":
            by_bh = np.array([naive.PROCEDURES["bh"](line, alpha) for line in p])
            rejected &= by_bh | ~is_surely_truncated(p)[:, None]
        assert ((mcflow.adjust(p, name, axis=1) <= alpha) == rejected).all(), name


@pytest.mark.parametrize(
    "name", [name for name in naive.PROCEDURES if name not in ("bky", "storey")]
)
@given(steps=st.lists(st.integers(0, 14), min_size=1, max_size=12))
def test_a_p_value_on_its_threshold_is_rejected_when_its_adjusted_p_is(name, steps):
    p = np.array([steps]) * 0.05 / len(steps)
    evidence, is_null = Evidence.from_p_values(p), np.ones(p.size, bool)
    outcomes = count_outcomes([Rule(build(name), 0.05)], Sample(evidence, is_null), Workspace())
    assert outcomes.rejections.item() == (mcflow.adjust(p, name) <= 0.05).sum()


def test_far_tail():
    assert Normal().p_value(np.array(9.0)) == pytest.approx(2.257e-19, rel=1e-3, abs=0)
