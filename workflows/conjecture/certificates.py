"""Prove the smallest violations of frontier.csv, each with a positive definite Sigma."""

import json
from pathlib import Path

import pandas as pd

import mcflow

HERE = Path(__file__).parent
LEVELS = [0.1, 0.05, 0.01, 1e-4, 1e-8, 1e-100]

frontier = pd.read_csv(HERE / "frontier.csv").query("goal == 'smallest_m'").set_index("alpha")
for alpha in LEVELS:
    blocks = json.loads(frontier.at[alpha, "blocks"])
    proof = mcflow.certify(blocks, alpha, positive_definite=True)
    print(f"m = {frontier.at[alpha, 'm']}, {proof.verdict}: {proof.reason}", flush=True)
    if proof.certificate:
        path = HERE / "certificates" / f"alpha_{alpha:g}.json"
        path.write_text(json.dumps(proof.certificate, indent=2) + "\n")
