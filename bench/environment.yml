# What only `make bench` needs.
name: tailrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python-duckdb=1.5
