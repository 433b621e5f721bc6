# The compiler, the libraries and the test tools. `make` creates this environment for you.
name: tailrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=15
  - sysroot_linux-64=2.28
  - cmake>=4
  - ninja
  - ccache
  - mold
  # Packaging
  - patchelf>=0.19
  - pyelftools
  - pyproject-metadata
  - wheel
  # Libraries
  - asio=1.36
  - aws-c-event-stream
  - aws-c-sdkutils
  - botocore  # For its data alone: the endpoint rules are compiled in.
  - cli11=2
  - fmt=12
  - ftxui=6
  - libcurl=8
  - libdeflate=1
  - nlohmann_json=3
  - openssl=3
  - pugixml=1
  - simdjson=4
  - simdutf=8
  - yaml-cpp=0.8
  - zlib=1
  - zstd=1
  # Tests and linters
  - clang-format=22
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - gtest=1
  - rapidcheck
  - python=3.12
  - pip
  - auditwheel
  - backports.zstd
  - boto3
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
  - nodejs=22
