"""What users hand over, checked at the entrance: records of keys, TOML, containers of p-values."""
