# What the tests, the linters and the benchmarks add to ../environment.yml. `make` installs it for you.
name: tailrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Tests and linters
  - clang-format=22
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - gtest=1
  - rapidcheck
  - auditwheel
  - backports.zstd
  - cbor2
  - cryptography
  - h2
  - mypy
  - prometheus_client
  - pytest
  - pytest-xdist
  - pyyaml
  - ruff
  - strace
  - tmux
  - trustme
  # Local servers
  - flask
  - flask-cors
  - minio-server
  - moto=5.1
