"""`mcflow adjust` on a gzipped table of ten million tests, beside pandas reading and writing it.

python -m benchmarks.tables    (on Linux)
"""

import os
import subprocess
import sys
import tempfile
import time

MAKE = """
import numpy as np, pyarrow as pa, pyarrow.compute as pc, pyarrow.csv as csv, gzip
n, rng = 10**7, np.random.default_rng(0)
names = pc.binary_join_element_wise("rs", pa.array(rng.permutation(n)).cast("string"), "")
columns = {"CHR": rng.integers(1, 23, n), "SNP": names, "BP": rng.integers(1, 2 * 10**8, n)}
columns["A1"] = pa.array(list("ACGT")).take(rng.integers(0, 4, n))
columns |= {name: rng.random(n).round(6) for name in ("BETA", "SE", "P")}
with gzip.open("in.tsv.gz", "wb", 1) as file:
    csv.write_csv(pa.table(columns), file, csv.WriteOptions(delimiter="\\t", quoting_style="none"))
"""
PANDAS = "import pandas as pd; pd.read_table('in.tsv.gz').to_csv('b.tsv', sep='\\t', index=False)"

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-c", MAKE], cwd=folder, check=True)
    for name, words in {
        "mcflow": ["-m", "mcflow", "adjust", "in.tsv.gz", "-o", "a.tsv"],
        "pandas": ["-c", PANDAS],
    }.items():
        start = time.perf_counter()
        _, status, used = os.wait4(subprocess.Popen([sys.executable, *words], cwd=folder).pid, 0)
        assert status == 0
        print(f"{name}: {time.perf_counter() - start:.1f} s, {used.ru_maxrss / 1e6:.2f} GB")
