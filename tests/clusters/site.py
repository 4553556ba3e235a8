"""A Slurm site on one machine. The tests' own network namespace is the login node; each other node
is a namespace on a bridge. All share a home, and each compiles for another processor."""

import platform
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.helpers import running, wait_until

LOGIN = "10.77.0.1"
IS_X86 = platform.machine() == "x86_64"
PROCESSORS = {"node1": "generic", "node2": "x86-64-v2" if IS_X86 else "generic", "head": None}
SITE_SETTINGS = """
jobqueue:
  slurm:
    interface: eth0
    cores: 2
    memory: 4GB
    shared-temp-directory: {home}/site keys
    scheduler-options: {{port: 8799}}
    worker-extra-args: [--resources, site=1]
"""


def says(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout.split()


def ip(text, inside=()):
    subprocess.run([*inside, "ip", *text.split()], check=True)


class Node:
    def __init__(self, name, address, stack, home):
        self.name, self.address = name, address
        code = f"hostname {name} && echo ready && exec sleep infinity"
        log = home / f"{name}.host"
        holder = stack.enter_context(
            running("unshare", "--net", "--uts", "sh", "-c", code, log=log)
        )
        wait_until(lambda: "ready" in log.read_text())
        self.inside = "nsenter", f"--target={holder.pid}", "--net", "--uts"
        ip(f"link add {name} type veth peer name eth0 netns {holder.pid}")
        ip(f"link set {name} master eth0 up")
        for text in f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up":
            ip(text, self.inside)

    @contextmanager
    def cut_off(self):
        ip(f"link set {self.name} down")
        try:
            yield
        finally:
            ip(f"link set {self.name} up")


@contextmanager
def site(environment):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)  # munge insists that its socket can be reached
        for text in (
            "link add eth0 type bridge",
            f"address add {LOGIN}/24 dev eth0",
            "link set eth0 up",
        ):
            ip(text)
        nodes = {
            name: Node(name, f"10.77.0.{k}", stack, home) for k, name in enumerate(PROCESSORS, 2)
        }
        _furnish(home, environment)
        _configure(home, nodes, environment)
        subprocess.run(["mungekey", f"--keyfile={home}/munge.key"], check=True)
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        flags = [f"--{flag}={home}/munge.{ending}" for flag, ending in files.items()]
        stack.enter_context(running("munged", "--foreground", *flags, log=home / "munge.log"))
        wait_until((home / "munge.socket").exists)
        stack.enter_context(running("slurmctld", "-D", log=home / "slurmctld.log"))
        for name, node in nodes.items():
            stack.enter_context(running(*node.inside, "slurmd", "-D", log=home / f"{name}.log"))
        wait_until(lambda: says("sinfo", "-h", "-N", "-o", "%t") == ["idle"] * len(nodes))
        yield nodes
        says("scancel", "--me")
        wait_until(lambda: not says("squeue", "-h", "-t", "RUNNING"))


def _furnish(home, environment):
    for folder in "site keys", "dask":
        (home / folder).mkdir()
    (home / "dask/jobqueue.yaml").write_text(SITE_SETTINGS.format(home=home))
    environment.setenv("DASK_ROOT_CONFIG", str(home / "dask"))
    environment.setenv("NUMBA_CACHE_DIR", str(home / "cache"))
    environment.setenv("XDG_STATE_HOME", str(home / "state"))
    cases = "".join(
        f"{name}) echo export NUMBA_CPU_NAME={processor}; echo export NUMBA_CPU_FEATURES=-avx;;\n"
        for name, processor in PROCESSORS.items()
        if processor
    )
    (home / "prolog").write_text(f"#!/bin/sh\ncase $(hostname) in\n{cases}esac\n")
    (home / "prolog").chmod(0o755)


def _configure(home, nodes, environment):
    settings = {
        "ClusterName": "mcflow",
        "SlurmctldHost": f"{socket.gethostname().partition('.')[0]}({LOGIN})",
        "SlurmUser": "root",
        "AuthInfo": f"socket={home}/munge.socket,cred_expire=10",
        "StateSaveLocation": home,
        "SlurmdSpoolDir": home / "spool-%n",
        "SlurmctldPidFile": home / "controller.pid",
        "SlurmdPidFile": home / "%n.pid",
        "TaskProlog": home / "prolog",
        "ProctrackType": "proctrack/linuxproc",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=2",
        "SlurmdParameters": "config_overrides",
        "ReturnToService": 2,
        "KillWait": 5,
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    lines += [
        f"NodeName={name} NodeAddr={node.address} CPUs=2 RealMemory=8000"
        for name, node in nodes.items()
    ]
    lines += [
        "PartitionName=work Nodes=node1,node2 Default=YES",
        "PartitionName=drivers Nodes=head",
    ]
    (home / "slurm.conf").write_text("\n".join([*lines, ""]))
    environment.setenv("SLURM_CONF", str(home / "slurm.conf"))
