find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# Makes a GoogleTest program of the sources in a folder, linked with the libraries that follow.
function(tailrace_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main rapidcheck ${ARGN})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)
endfunction()

# Makes fuzz/<name>.cpp a fuzz target. Other presets only compile it, so that it cannot rot.
add_custom_target(fuzzers)
function(tailrace_fuzzer name)
  if(TAILRACE_FUZZ)
    add_executable(fuzz_${name} fuzz/${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  else()
    add_library(fuzz_${name} OBJECT fuzz/${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
endfunction()

tailrace_tests(support_tests unit/support tailrace_support)
add_subdirectory(simulation)
