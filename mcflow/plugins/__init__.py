"""Users' own code: loading it, adapting it, and telling one version from another."""
