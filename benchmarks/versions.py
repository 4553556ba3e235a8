"""This mcflow and release 0.1.0, each in a process of its own, timed on the same specs."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = "2d0cac6"
SECONDS = 2.0


class Version:
    def __init__(self, source, **settings):
        # Some machines hold OpenBLAS to old kernels, which would slow the release.
        kept = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS")}
        self.environment = kept | {"PYTHONPATH": str(source), **settings}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__], env=self.environment, **pipes
        )

    def time(self, spec, workers=1, seconds=SECONDS):
        """Seconds a replicate, in a whole run of about so long; and the FDR with its error."""
        self.process.stdin.write(pickle.dumps((spec, workers, seconds)))
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


@contextmanager
def both_versions(**settings):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "mcflow"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        versions = Version(ROOT, **settings), Version(folder, **settings)
        try:
            yield versions
        finally:
            for version in versions:
                version.process.communicate()


def bonferroni(p, alpha):
    return p <= alpha / p.shape[1]


def serve():
    import mcflow

    def run(spec, workers, replicates):
        with tempfile.TemporaryDirectory() as store:
            start = time.perf_counter()
            cube = mcflow.run(spec, store, workers=workers, replicates=replicates)
            return time.perf_counter() - start, cube

    while sys.stdin.buffer.peek(1):
        spec, workers, wanted = pickle.load(sys.stdin.buffer)
        spec["procedures"] = [bonferroni if p == "plug-in" else p for p in spec["procedures"]]
        replicates = 2
        # The quicker of two runs, since any new size may have more to compile.
        while True:
            tries = (run(spec, workers, replicates) for _ in range(2))
            seconds, cube = min(tries, key=lambda timed: timed[0])
            if replicates == 2:
                idle = seconds
            elif seconds > 0.7 * wanted:
                break
            replicates = int(replicates * min(wanted / max(seconds - idle, 1e-3), 200)) + 1
        pickle.dump((seconds / replicates, cube.fdr.values, cube.fdr_se.values), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
