cmake_minimum_required(VERSION 3.29)
project(tailrace VERSION 0.1.0 DESCRIPTION "A native consumer for Amazon Kinesis" LANGUAGES C CXX)

option(TAILRACE_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TAILRACE_FUZZ "Link the fuzz targets with libFuzzer" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Layers.cmake)
include(cmake/Dependencies.cmake)
add_subdirectory(src)

if(TAILRACE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench/readers)
endif()
