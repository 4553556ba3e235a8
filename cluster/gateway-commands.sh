#!/bin/sh
# Dask Gateway starts `dask-scheduler` and `dask-worker`, which distributed 2026.6 dropped.
# This puts them in a folder on the PATH:  sh gateway-commands.sh FOLDER
set -eu
for role in scheduler worker; do
    printf '#!/bin/sh\nexec dask %s "$@"\n' "$role" > "$1/dask-$role"
    chmod +x "$1/dask-$role"
done
