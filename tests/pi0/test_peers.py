"""Values from R's qvalue, limma and fdrtool: recorded on public data, and live where R is."""

import shutil
import subprocess

import numpy as np
import pytest

import mcflow

R_SCRIPT = """
peers <- c("qvalue", "limma", "fdrtool")
if (!all(sapply(peers, requireNamespace, quietly = TRUE))) quit(status = 9)
options(digits = 15)
for (line in readLines(file("stdin"))) {
  p <- as.numeric(strsplit(line, " ")[[1]])
  fit <- fdrtool::grenander(ecdf(p))
  heights <- head(fit$f.knots, -1)
  cat(
    qvalue::pi0est(p)$pi0,
    qvalue::pi0est(p, pi0.method = "bootstrap")$pi0,
    fdrtool::pval.estimate.eta0(p, method = "adaptive", diagnostic.plot = FALSE),
    tail(heights, 1),
    heights[which.max(diff(fit$x.knots) * (heights <= 1))],
    limma::convest(p, niter = 1000), "\\n"
  )
}
"""
# R finds the spline's penalty roughly. convest creeps towards the maximum that `convex` reaches.
TOLERANCES = {
    "storey_smoother": 1e-4,
    "qvalue_bootstrap": 1e-12,
    "lowest_slope": 1e-12,
    "grenander": 1e-9,
    "longest_interval": 1e-9,
    "convex": 0.01,
}


@pytest.fixture(scope="module")
def hedenfalk(shared_data):
    return np.loadtxt(shared_data / "hedenfalk_p.txt")


@pytest.mark.parametrize(
    ("name", "value", "tolerance"),
    [
        ("storey", 0.6763407, 1e-7),
        ("storey_smoother", 0.6699260, 1e-5),
        ("qvalue_bootstrap", 0.6763407, 1e-7),
        ("lowest_slope", 0.9529968, 1e-7),
        ("grenander", 0.4478567, 1e-7),
        ("longest_interval", 0.6781844, 1e-7),
        ("convex", 0.6738290, 0.003),  # convest after 20,000 iterations
    ],
)
def test_hedenfalk(hedenfalk, name, value, tolerance):
    estimate = mcflow.estimate_pi0(hedenfalk, name)
    assert estimate.value == pytest.approx(value, abs=tolerance)
    assert not estimate.warnings


def test_hedenfalk_q_values(hedenfalk):
    assert (mcflow.qvalues(hedenfalk, "storey_smoother") <= 0.05).sum() == 162


@pytest.mark.filterwarnings("ignore:many p-values are tied")
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.slow
def test_against_r(tmp_path):
    rng = np.random.default_rng(3)
    lists = [np.append(rng.random(700), rng.beta(0.3, b, 300)) for b in (2, 5, 40)]
    lists.append(np.maximum(lists[0].round(2), 0.01))
    (tmp_path / "peers.R").write_text(R_SCRIPT)
    text = "".join(" ".join(map(repr, p.tolist())) + "\n" for p in lists)
    done = subprocess.run(
        ["Rscript", tmp_path / "peers.R"], input=text, capture_output=True, text=True
    )
    if done.returncode == 9:
        pytest.skip("R lacks qvalue, limma or fdrtool")
    assert done.returncode == 0, done.stderr
    for p, line in zip(lists, done.stdout.splitlines(), strict=True):
        for (name, tolerance), theirs in zip(TOLERANCES.items(), line.split(), strict=True):
            ours = mcflow.estimate_pi0(p, name).value
            assert ours == pytest.approx(float(theirs), abs=tolerance), name
