# What `make interop` needs to run Java KCL.
name: tailrace-java
channels:
  - conda-forge
  - nodefaults
dependencies:
  - maven=3.9
  - openjdk=17
