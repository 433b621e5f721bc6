# The compiler, the libraries, and what the demo runs on. `make` creates this environment for you.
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
  # The demo and its servers
  - python=3.12
  - pip
  - boto3
  - nodejs=22
