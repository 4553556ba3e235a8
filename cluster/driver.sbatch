#!/bin/bash
# Runs the driver as a Slurm job, and requeues it at its walltime until the sweep is done:
#   sbatch cluster/driver.sbatch SPEC -o STORE --cluster cluster/slurm.toml
#SBATCH --job-name=mcflow
#SBATCH --time=24:00:00
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

at_walltime=
trap 'at_walltime=1; kill -TERM "$driver"' USR1

mcflow run "$@" &
driver=$!
wait "$driver"
status=$?

if [[ $at_walltime ]]; then
    wait "$driver" # the signal cut the first wait short; the driver is still saving
    status=$?
    ((status == 0)) || scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
