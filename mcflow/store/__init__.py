"""The Zarr store of a sweep. `docs/store.md` has its layout and commit protocol."""
