"""Job queues: a real Slurm, and the scripts for the others."""

import json
import subprocess

import psutil
import pytest

import mcflow
from mcflow.cube.opening import status_of
from mcflow.inputs.toml import read_toml
from tests.clusters.conftest import slurm_says
from tests.helpers import ROOT, assert_same_numbers, cli, progress, saved, spec, start, wait_until

pytestmark = pytest.mark.cluster

SLURM = {"kind": "slurm", "cores": 2, "processes": 2, "memory": "2GB", "interface": "lo"}


def running_jobs():
    return slurm_says("squeue", "-h", "-t", "RUNNING", "-o", "%i")


def test_a_sweep_outlives_a_cancelled_job(slurm, tmp_path, run_sweep):
    keys, store = spec({"m": 1000}, replicates=60_000_000), tmp_path / "cube"
    cluster = saved({**SLURM, "log_directory": str(tmp_path)}, tmp_path / "slurm.toml")
    driver = start("run", saved(keys, tmp_path / "spec.toml"), "-o", store, "--cluster", cluster)
    try:
        wait_until(lambda: driver.poll() or progress(store))
        assert driver.poll() is None, driver.stderr.read()
        listening = {c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN"}
        (job,) = running_jobs()
        subprocess.run(["scancel", job], check=True)
        assert progress(store) < keys["replicates"]
        messages = driver.communicate(timeout=600)[1]
    finally:
        driver.kill()
    assert driver.returncode == 0, messages
    assert "no workers" in messages
    assert "Replacing 1 lost job" in messages
    assert listening == {"127.0.0.1"}
    assert "tls://127.0.0.1" in (tmp_path / f"dask-worker-{job}.err").read_text()
    assert_same_numbers(mcflow.open(store), run_sweep(keys))
    wait_until(lambda: not running_jobs())


def with_a_job_cancelled(tmp_path, is_midway, *words):
    cluster = saved({**SLURM, "log_directory": str(tmp_path)}, tmp_path / "slurm.toml")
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
    cluster = saved({**SLURM, "queue": "absent"}, tmp_path / "slurm.toml")
    path = saved(spec(), tmp_path / "spec.toml")
    driver = start("run", path, "-o", tmp_path / "cube", "--cluster", cluster)
    messages = driver.communicate(timeout=120)[1]
    assert driver.returncode == 1
    assert "invalid partition" in messages.lower()
    assert "Traceback" not in messages


def test_the_batch_script_requeues_the_driver(slurm, tmp_path, run_sweep):
    path, store = (
        saved(spec({"m": 1000}, replicates=10**12), tmp_path / "spec.toml"),
        tmp_path / "cube",
    )
    submit = "sbatch", "--parsable", f"--chdir={tmp_path}", ROOT / "cluster/driver.sbatch"
    (job,) = slurm_says(*submit, path, "-o", store, "--workers", "1")
    wait_until(lambda: progress(store))
    subprocess.run(["scancel", "--batch", "--signal=USR1", job], check=True)  # as at the walltime
    wait_until(lambda: slurm_says("squeue", "-h", "-j", job, "-o", "%T") == ["PENDING"])
    assert status_of(mcflow.open(store)).writer is None
    saved(spec({"m": 1000}, replicates=progress(store) + 1000), path)
    # Slurm holds the job until its old credential expires. Started within the second in which
    # that was revoked, it would be dropped as "already killed".
    wait_until(lambda: not slurm_says("squeue", "-h"), 300)
    assert_same_numbers(mcflow.open(store), run_sweep(path))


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
