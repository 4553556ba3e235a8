#!/bin/sh
# Random covariances against each conjecture. Flags such as --cluster FILE are passed on.
set -e
out=results/conjecture
mcflow probe -o $out/probe_fdr_small --candidates 10000 --block-m 50 "$@"
mcflow probe -o $out/probe_fdr --candidates 3000 "$@"
mcflow probe -o $out/probe_simes --candidates 250000 --conjecture simes --replicates 20480 \
    --block-m 50 --block-m 1000 "$@"
mcflow probe -o $out/probe_simes_one_sided --candidates 1000 --conjecture simes --sided one "$@"
mcflow probe -o $out/probe_fdr_one_sided --candidates 1000 --sided one --block-m 50 "$@"
