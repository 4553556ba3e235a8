"""Questions to ask of a cube. The accessor and the command line forward to these."""
