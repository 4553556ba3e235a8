"""Draws the pictures of the README and the tutorial again: python -m docs.pictures"""

import shutil
import tempfile
from contextlib import chdir

import mcflow
from tests.helpers import ROOT
from tests.test_docs import run_examples

cube = mcflow.run(ROOT / "workflows/demo.toml")
axes = cube.mcflow.plot(["fdr", "power"], x="rho", covariance="equicorrelated")
for panel in axes:
    panel.set_ylim(bottom=0)
axes[0].figure.set_size_inches(7.5, 2.6)
axes[0].figure.savefig(ROOT / "docs/demo.png", dpi=110)

with tempfile.TemporaryDirectory() as folder, chdir(folder):
    run_examples(ROOT / "docs/tutorial.md")
    shutil.copy("tutorial.png", ROOT / "docs")
