"""The frontier of Conjecture 4.1: the smallest violating m at each level, and the worst ratio at
each m. Writes frontier.csv beside this file; about 15 minutes on one core, and it resumes."""

import json
from pathlib import Path

import pandas as pd

import mcflow

JOURNAL = Path("results/conjecture/frontier.jsonl")
SMALLEST = {0.2: 40, 0.1: 40, 0.05: 60, 0.025: 30, 0.01: 30, 1e-200: 75} | dict.fromkeys(
    [1e-3, 1e-4, 1e-6, 1e-8, 1e-16, 1e-30, 1e-100], 15
)
"""Seconds for each level."""
WORST = {(0.05, 8350): 120, (0.05, 167_000): 120} | {
    (alpha, m): 20 if m > 500 else 8
    for alpha in (0.01, 0.05, 0.1)
    for m in (30, 100, 300, 1000, 3000, 30_000)
}
"""Seconds for each level and m."""

JOURNAL.parent.mkdir(parents=True, exist_ok=True)
runs = [("smallest_m", alpha, 2000, seconds) for alpha, seconds in SMALLEST.items()]
runs += [("worst_ratio", alpha, m, seconds) for (alpha, m), seconds in sorted(WORST.items())]
rows = []
for goal, alpha, m, seconds in runs:
    found = mcflow.search(m, alpha, seconds=seconds, smallest=goal == "smallest_m", journal=JOURNAL)
    blocks = json.dumps([list(block.values()) for block in found.blocks])
    rows.append((goal, alpha, found.m, round(found.ratio, 7), float(f"{found.error:.0e}"), blocks))
    print(*rows[-1], flush=True)
table = pd.DataFrame(rows, columns=["goal", "alpha", "m", "ratio", "error", "blocks"])
table.to_csv(Path(__file__).with_name("frontier.csv"), index=False)
