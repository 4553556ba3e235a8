from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import mcflow
from mcflow import InputError
from mcflow.conjecture.exact import exact_fdr
from mcflow.conjecture.hunt import space
from mcflow.conjecture.hunt.found import Found
from mcflow.conjecture.hunt.probe import probe
from mcflow.conjecture.hunt.problem import Problem
from mcflow.conjecture.hunt.search import Start, _confirmed, climb, search
from mcflow.cube.opening import status_of
from mcflow.evidence import Normal
from mcflow.metrics.sums import REPLICATES
from mcflow.models.random_blocks import random_groups
from mcflow.randomness import stream
from mcflow.store.journal import open_journal
from mcflow.store.writer import Writer
from tests.helpers import assert_same_numbers, assert_within

FOREVER = 1e6
SMALL = {"candidates": 15, "leaders": 2, "replicates": 4096, "m": [3, 6], "block_m": [100]}


def test_a_random_start_finds_a_small_violation():
    problem = Problem(m=150, alpha=1e-4, smallest=True)
    peak = min(
        (climb(problem, Start(i, None, FOREVER)) for i in range(2)), key=lambda p: p.groups.m
    )
    assert peak.groups.m < 85
    assert exact_fdr(peak.groups.tables(), 1e-4).value > 1e-4


@given(
    m=st.integers(2, 40),
    nulls=st.integers(1, 4),
    signals=st.integers(0, 4),
    seed=st.integers(0, 99),
)
def test_every_point_of_a_chart_is_a_model_of_size_m(m, nulls, signals, seed):
    rng = stream(seed, "test")
    groups = random_groups(Normal(), 0.05, m, nulls, signals, 2, rng)
    chart = space.Chart(space.neighbour(groups, groups.sizes > 0, rng))
    assert chart.model_at(chart.start()).loadings == pytest.approx(chart.origin.loadings, abs=1e-5)
    far = chart.model_at(chart.start() + 20 * rng.standard_normal(len(chart.start())))
    assert far.m == m
    assert far.sizes.min() >= 1
    assert far.spreads.min() > 0


def test_a_search_resumes_from_its_journal(tmp_path):
    journal = tmp_path / "journal.jsonl"
    with ThreadPoolExecutor(2) as executor:
        first = search(20, seconds=0.2, journal=journal, executor=executor, workers=2)
    with journal.open("a") as file:
        file.write('{"cut short by a ki')
    assert search(20, seconds=0.2, journal=journal) == first
    assert search(21, seconds=0.1, journal=journal).m == 21
    longer = search(20, seconds=first.seconds + 0.2, journal=journal)
    assert longer.starts > first.starts
    assert longer.ratio >= first.ratio
    assert longer.ratio == pytest.approx(exact_fdr(longer.blocks).value / 0.05, abs=1e-7)
    assert not longer.violates


def test_the_general_mode_finds_that_one_sided_simes_fails():
    problem = Problem(m=3, alpha=0.3, conjecture="simes", sided="one", factors=2)
    peak = climb(problem, Start(0, None, FOREVER))
    assert peak.ratio > 1 + 10 * peak.error


def test_a_tie_is_no_violation():
    """The identity and rank one both give exactly 1, and the search must get near that."""
    problem = Problem(m=4, conjecture="simes", factors=2)
    found = Found.of(problem, _confirmed(problem, climb(problem, Start(0, None, FOREVER)), 1), 1, 0)
    assert not found.exact
    assert 0.995 < found.ratio < 1 + 4 * found.error < 1.002
    assert not found.violates


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 1}, "m = 1"),
        ({"m": 10**7}, "factors"),
        ({"m": 500, "factors": 2}, "blocks"),
        ({"m": 9, "conjecture": "simes", "factors": 1}, "proved for one factor"),
        ({"m": 9, "factors": 2, "smallest": True}, "excludes factors"),
        ({"m": 9, "procedure": "maxt"}, "resamples"),
        ({"m": 9, "seconds": 0}, "seconds"),
    ],
)
def test_search_refusals(options, message):
    with pytest.raises(InputError, match=message):
        search(**options)


def test_a_journal_has_one_writer(tmp_path):
    with open_journal(tmp_path / "j"), pytest.raises(InputError, match="another run"):
        search(5, seconds=1, journal=tmp_path / "j")


def test_the_probe_finds_a_true_violation_among_block_models():
    options = {"families": "random_blocks", "block_m": 2000, "alpha": 0.001, "replicates": 4096}
    probed = probe(seed=1, candidates=150, leaders=1, **options)
    leader = probed.table.dropna().iloc[0]
    truth = exact_fdr(probed.leader["model"]["blocks"], 0.001, tolerance=1e-6).value / 0.001
    assert probed.violations == 1
    assert 1 < leader["lower"] < truth < probed.ceiling


def test_the_probe_tells_two_sided_simes_from_one_sided():
    two, one = (probe(conjecture="simes", sided=s, alpha=0.3, **SMALL) for s in ("two", "one"))
    assert two.violations == 0
    assert two.ceiling < 1.02
    assert "No violation" in two.verdict
    assert one.violations > 0


def test_a_probe_is_a_cube_that_resumes_and_extends(tmp_path, client, monkeypatch):
    whole = probe(client=client, **SMALL)
    assert whole.table["family"].nunique() == 5
    added, add = [], Writer.add

    def failing(self, stage, *arguments):
        add(self, stage, *arguments)
        added.append(arguments[-1][..., 0, REPLICATES].sum())
        if len(added) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Writer, "add", failing)
    with pytest.raises(KeyboardInterrupt):
        probe(tmp_path, workers=1, **SMALL)
    assert "unfinished" in mcflow.open(tmp_path).mcflow.verdict()
    assert not status_of(mcflow.open(tmp_path)).is_finished
    resumed = probe(tmp_path, executor=client.get_executor(), workers=2, **SMALL)
    assert sum(added) == whole.cube.replicates.sum()
    pd.testing.assert_frame_equal(resumed.table, whole.table)
    assert_same_numbers(xr.open_zarr(tmp_path), whole.cube)
    more = SMALL | {"candidates": 22, "leaders": 3}
    assert_same_numbers(
        probe(tmp_path, client=client, **more).cube, probe(client=client, **more).cube
    )
    with pytest.raises(InputError, match="seed: the store has 0"):
        probe(tmp_path, seed=1, **more)


def test_a_probe_gives_back_each_candidate(tmp_path, client):
    probe(tmp_path, client=client, **SMALL | {"m": 2, "block_m": 2})
    cube = mcflow.open(tmp_path)
    assert set(cube.dims) == {"candidate"}
    for number in range(15):
        cell = cube.sel(candidate=number)
        sigma, mu = cell.mcflow.covariance().values, cell.mcflow.mean().values
        assert (cell.m, cell.m0) == (len(mu), (mu == 0).sum())
        truth = exact_fdr([(1, mu[0], 1), (1, mu[1], sigma[0, 1])]).value
        assert_within(cell.fdr, truth, cell.fdr_se)
    assert cube.mcflow.replay(3, candidate=0).statistic.size == 2
