"""Settings of the papers, and grids of experiments, as TOML files."""
