"""Job queues: a real Slurm on several hosts, and the scripts and listings of the others."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import mcflow
from mcflow.clusters import deployment
from mcflow.clusters.keeper import Keeper, _Job
from mcflow.cube.opening import status_of
from mcflow.inputs.toml import read_toml
from tests.clusters.site import IS_X86, LOGIN, says
from tests.helpers import (
    MCFLOW,
    ROOT,
    assert_same_numbers,
    cli,
    progress,
    saved,
    spec,
    start,
    wait_until,
)

pytestmark = pytest.mark.cluster

SLURM = {"kind": "slurm"}
"""The site's settings give the rest. Two cores make two processes, though no key says so."""
PLUG_IN = """
import os, time

def unhurried(p, alpha):
    time.sleep(0.5 * ("SLURM_JOB_ID" in os.environ) * (len(p) > 1000))
    return p <= alpha / p.shape[1]
"""


def running_jobs():
    return says("squeue", "-h", "-t", "RUNNING", "-o", "%i")


def test_a_sweep_outlives_a_walltime_a_lost_node_and_its_own_driver(slurm, tmp_path, run_sweep):
    (tmp_path / "lab.py").write_text(PLUG_IN)
    keys = spec({"m": 500}, procedures=["bh", "lab:unhurried"], replicates=10**12)
    path, store, logs = (
        saved(keys, tmp_path / "spec.toml"),
        tmp_path / "cube",
        tmp_path / "job logs",
    )
    jobs = SLURM | {"workers": 2, "walltime": "00:01:00", "log_directory": str(logs)}
    submit = (
        "sbatch",
        "--parsable",
        f"--chdir={tmp_path}",
        "-p",
        "drivers",
        "--time=3",
        "--signal=B:USR1@30",
    )
    words = path, "-o", store, "--cluster", saved(jobs, tmp_path / "slurm.toml")
    (driver,) = says(*submit, ROOT / "cluster/driver.sbatch", *words)

    def said():
        return (tmp_path / f"slurm-{driver}.out").read_text()

    def logged():
        return "".join(log.read_text() for log in logs.glob("*"))

    def processors():
        kept = list(Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*_add_usual*.nbc"))
        return {
            name
            for name in ("generic", "x86-64-v2")
            for path in kept
            if name.encode() in path.read_bytes()
        }

    wait_until(lambda: progress(store) and len(processors()) == 1 + IS_X86)
    assert "tls://10.77.0.4:8799" in logged(), "the site's scheduler options, on the driver's node"
    with slurm["node2"].cut_off():
        wait_until(lambda: "Replacing" in said())
        wait_until(lambda: "DUE TO TIME LIMIT" in logged())
        before = progress(store)
    wait_until(lambda: progress(store) > before + 50_000)
    wait_until(lambda: says("squeue", "-h", "-j", driver, "-o", "%T") == ["PENDING"], 200)
    assert status_of(mcflow.open(store)).writer is None and "Stopped" in said()
    saved(keys | {"replicates": progress(store) + 20_000}, path)
    wait_until(lambda: not says("squeue", "-h", "-j", driver), 300)
    assert "The cube is in" in said() and "Traceback" not in said()
    assert_same_numbers(mcflow.open(store), run_sweep(path))
    wait_until(lambda: not says("squeue", "-h"))


def test_ctrl_c_on_the_login_node(slurm, tmp_path):
    path, store = (
        saved(spec({"m": 1000}, replicates=10**12), tmp_path / "spec.toml"),
        tmp_path / "cube",
    )
    driver = start("run", path, "-o", store, "--cluster", saved(SLURM, tmp_path / "slurm.toml"))
    try:
        wait_until(lambda: driver.poll() is not None or progress(store))
        sockets = psutil.Process(driver.pid).net_connections()
        driver.send_signal(2)
        messages = driver.communicate(timeout=20)[1]
    finally:
        driver.kill()
    assert driver.returncode == 130 and "Traceback" not in messages
    assert {c.laddr[:2] for c in sockets if c.status == "LISTEN" and c.laddr.ip != "127.0.0.1"} == {
        (LOGIN, 8799)
    }
    wait_until(lambda: not running_jobs())


def messages_of(tmp_path, keys, *words):
    path, cluster = (
        saved(spec(), tmp_path / "spec.toml"),
        saved(SLURM | keys, tmp_path / "slurm.toml"),
    )
    driver = start("run", path, "-o", tmp_path / "cube", "--cluster", cluster, *words)
    try:
        messages = driver.communicate(timeout=120)[1]
    finally:
        driver.kill()
    assert driver.returncode == 1 and "Traceback" not in messages
    return messages


def test_jobs_that_die_as_they_start_are_replaced_and_then_explained(slurm, tmp_path):
    began = time.monotonic()
    messages = messages_of(tmp_path, {"job_script_prologue": ["echo no such module >&2", "exit 1"]})
    assert messages.count("ended before they connected") == 3 and time.monotonic() - began < 90
    assert "no such module" in messages.partition("keep ending as they start")[2]


def test_a_pending_job_gives_its_reason(slurm, tmp_path):
    messages = messages_of(tmp_path, {"job_extra_directives": ["--begin=now+1hour"]}, "--wait", 14)
    assert "1 job(s) PENDING BeginTime" in messages


def with_a_job_cancelled(tmp_path, is_midway, *words):
    # On the node with this machine's own processor, since the others emulate fused multiply-add.
    cluster = saved(SLURM | {"queue": "drivers"}, tmp_path / "slurm.toml")
    driver = start(*words, "--cluster", cluster)
    try:
        wait_until(lambda: driver.poll() is not None or is_midway())
        assert driver.poll() is None, driver.stderr.read()
        (job,) = running_jobs()
        subprocess.run(["scancel", job], check=True)
        messages = driver.communicate(timeout=600)[1]
    finally:
        driver.kill()
    assert driver.returncode == 0, messages
    assert "Replacing 1 lost job" in messages
    wait_until(lambda: not running_jobs())


def test_a_probe_outlives_a_cancelled_job(slurm, tmp_path, client):
    store, keys = tmp_path / "probe", {"candidates": 2000, "replicates": 32768, "leaders": 2}
    flags = (word for key, value in keys.items() for word in (f"--{key}", value))
    with_a_job_cancelled(tmp_path, lambda: progress(store), "probe", "-o", store, *flags)
    assert_same_numbers(mcflow.open(store), mcflow.probe(client=client, **keys).cube)


def test_a_search_outlives_a_cancelled_job(slurm, tmp_path):
    found, journal = tmp_path / "found.toml", tmp_path / "found.toml.journal"
    words = "search", "--m", 30, "--seconds", 30, "-o", found
    with_a_job_cancelled(tmp_path, journal.exists, *words)
    starts = [json.loads(line)["start"] for line in journal.read_text().splitlines()]
    assert sorted(starts) == list(range(len(starts)))
    assert mcflow.exact_table(found, workers=1).ratio.item() > 0.96


def test_a_refused_job_gives_slurms_reason(slurm, tmp_path):
    assert "invalid partition" in messages_of(tmp_path, {"queue": "absent"}).lower()


def test_settings_are_quoted_and_added_to_the_sites(slurm, tmp_path):
    keys = SLURM | {
        "local_directory": "/scratch/my runs",
        "worker_extra_args": ["--preload", "a b.py"],
    }
    words = (
        "run",
        saved(spec(), tmp_path / "spec.toml"),
        "-o",
        tmp_path / "cube",
        "--dry-run",
        "--json",
    )
    command = [*MCFLOW, *words, "--cluster", saved(keys, tmp_path / "slurm.toml")]
    arguments = shlex.split(
        json.loads(subprocess.check_output(command))["job_script"].splitlines()[-1]
    )
    assert {"/scratch/my runs", "a b.py", "site=1"} <= set(arguments)
    assert Path(arguments[arguments.index("--tls-key") + 1]).parent.name == "site keys"


@pytest.mark.parametrize(
    "keys", [{"queue": "a b"}, {"local_directory": "a\nb"}, {"job_extra_directives": ["-N\n1"]}]
)
def test_a_setting_that_would_split_its_line_is_refused(isolated, keys, tmp_path):
    with pytest.raises(mcflow.InputError, match="would break its line"):
        deployment(cluster=saved(SLURM | keys, tmp_path / "slurm.toml")).job_script()


LISTINGS = {
    "pbs": """
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
11.server       me       workq    dask-work*    --    1  16   15gb 04:00 Q   --
12.server       me       workq    dask-work*  4242    1  16   15gb 04:00 C 00:01
""",
    "sge": """job-ID  prior   name       user  state submit/start at     queue  slots ja-task-ID
----------------------------------------------------------------------------------
     11 0.00000 dask-worke me    qw    01/02/2027 10:00:00        16
     12 0.55500 dask-worke me    Eqw   01/02/2027 10:00:00        16
""",
    "lsf": """JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME
11      me      PEND  normal     login           -       dask-worker Jan  2 10:00
12      me      EXIT  normal     login       node1       dask-worker Jan  2 10:00
""",
}


@pytest.mark.parametrize("kind", LISTINGS)
def test_the_other_queues_listings(kind, tmp_path):
    async def call(command):
        return LISTINGS[kind]

    listing = deployment(cluster=ROOT / f"cluster/{kind}.toml").listing
    keeper = Keeper(SimpleNamespace(job_cls=SimpleNamespace(_call=call)), 3, listing, tmp_path)
    keeper._jobs = {number: _Job(number, -60) for number in ("11", "12", "13")}
    keeper._asked = -60
    assert asyncio.run(keeper._failed()) == ["12", "13"]
    assert re.match(listing.waiting, keeper._jobs["11"].state)


@pytest.mark.parametrize(
    ("kind", "directives"),
    [
        ("slurm", ["#SBATCH --cpus-per-task=16", "#SBATCH --mem=15G", "#SBATCH -t 04:00:00"]),
        ("pbs", ["#PBS -l select=1:ncpus=16:mem=15GB", "#PBS -l walltime=04:00:00"]),
        ("sge", ["#$ -pe smp 16", "#$ -l h_rt=04:00:00", "#$ -l mem_free=1G"]),
        ("lsf", ["#BSUB -n 16", '#BSUB -R "span[hosts=1]"', "#BSUB -M 16000", "#BSUB -W 04:00"]),
    ],
)
def test_a_dry_run_prints_the_job_script(isolated, kind, directives, tmp_path):
    keys = {**read_toml(ROOT / f"cluster/{kind}.toml"), "interface": "lo"}
    words = "run", saved(spec(), tmp_path / "spec.toml"), "-o", tmp_path / "cube", "--dry-run"
    result = cli(*words, "--json", "--cluster", saved(keys, tmp_path / "cluster.toml"))
    script = json.loads(result.stdout)["job_script"]
    assert set(directives) <= set(script.splitlines())
    assert "--tls-key" in script
    assert "PRIVATE KEY" not in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
