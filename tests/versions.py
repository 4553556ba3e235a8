"""Run the starter in fresh environments: on the lowest versions that pyproject.toml allows, and on
the newest Python that can be found. Then see that each NumPy's witness tells it apart.

python -m tests.versions
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
DRAWS = """
import hashlib, numpy
from mcflow.randomness import noise_version, stream
draws = stream(1, "versions").binomial([300, 10**4, 10**7], [0.5, 0.1, 0.4], (300_000, 3))
print(numpy.__version__, noise_version(), hashlib.sha256(draws.tobytes()).hexdigest()[:8])
"""


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options).strip()


def pythons():
    """By version, of those that mcflow supports."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]
    found = {sys.version_info[1]: sys.executable}
    for path in (path for folder in folders for path in folder.glob("python3.*")):
        minor = int((re.fullmatch(r"python3\.(\d+)", path.name) or "00")[1])
        if (
            minor >= 11
            and not subprocess.run([path, "-c", "import ensurepip"], capture_output=True).returncode
        ):
            found.setdefault(minor, path)
    return [found[minor] for minor in sorted(found)]


def starter(python, pins):
    with tempfile.TemporaryDirectory() as folder:
        output(python, "-m", "venv", folder)
        tools = Path(folder, "bin")
        output(
            tools / "pip",
            "install",
            "--quiet",
            "--no-compile",
            "--disable-pip-version-check",
            ROOT,
            *pins,
        )
        for command in (
            "init",
            "run sweep.toml -o sweep.zarr --replicates 2000",
            "run sweep.toml -o sweep.zarr --replicates 3000",
            "report sweep.zarr -o sweep.html",
            "example-recording -o recording.csv",
            "graph recording.csv -o edges.parquet --picture graph.png",
            "adjust edges.parquet -o adjusted.xlsx",
        ):
            output(tools / "mcflow", *command.split(), cwd=folder)
        table = output(tools / "mcflow", "show", "sweep.zarr", cwd=folder)
        numpy = output(tools / "python", "-c", DRAWS, cwd=folder).split()
        print(output(tools / "python", "--version"), "NumPy", *numpy, flush=True)
    return table, numpy


if __name__ == "__main__":
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest, *_ = every = pythons()
    old_table, old = starter(oldest, [name.replace(">=", "==") for name in required])
    new_table, new = starter(every[-1], [])
    assert old_table == new_table, "the starter's numbers differ"
    assert old[2] == new[2] or old[1] != new[1], "NumPy's draws changed, and the witness did not"
