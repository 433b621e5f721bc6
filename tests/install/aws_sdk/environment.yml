# An AWS SDK for C++ whose AWS C libraries are older than ours, and have the same file and symbol names.
name: tailrace-aws-sdk
channels:
  - conda-forge
  - nodefaults
dependencies:
  - aws-sdk-cpp=1.11.606
