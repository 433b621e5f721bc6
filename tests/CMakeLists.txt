find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# Makes a GoogleTest program of the sources in a folder, linked with the libraries that follow.
function(tailrace_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  set(label simulation)
  if(folder MATCHES "^unit/")
    set(label unit)
    target_compile_options(${name} PRIVATE -O0)  # Optimising GoogleTest's macros takes longer than the tests do.
  endif()
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main rapidcheck ${ARGN})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600 LABELS ${label})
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

add_subdirectory(simulation)

tailrace_tests(base_tests unit/base tailrace_base)
tailrace_tests(runtime_tests unit/base/runtime tailrace_runtime)

tailrace_tests(aws_tests unit/aws tailrace_aws tailrace_simulation)
tailrace_tests(cql_tests unit/aws/cql tailrace_cql tailrace_simulation)
tailrace_fuzzer(event_frame tailrace_aws ZLIB::ZLIB)
tailrace_fuzzer(cql_schema tailrace_cql)
tailrace_fuzzer(cql_frame tailrace_cql)
add_executable(print_endpoints system/aws/print_endpoints.cpp)
target_link_libraries(print_endpoints PRIVATE tailrace_dynamodb tailrace_kinesis tailrace_s3 tailrace_simulation)
add_executable(show_access system/aws/show_access.cpp)
target_link_libraries(show_access PRIVATE tailrace_aws)
add_executable(use_aws_options system/aws/use_aws_options.cpp)
target_link_libraries(use_aws_options PRIVATE tailrace::tailrace)

tailrace_tests(source_tests unit/source tailrace_kinesis_source tailrace_lines tailrace_simulation)
tailrace_tests(table_source_tests unit/source/dynamodb_streams tailrace_table_source)
tailrace_fuzzer(changes_reply tailrace_table_source)
tailrace_fuzzer(record_line tailrace_lines)
tailrace_fuzzer(aggregate tailrace_kinesis_source)
tailrace_fuzzer(records_reply tailrace_kinesis_source)

tailrace_tests(fleet_tests unit/fleet tailrace_fleet tailrace_simulation)

tailrace_tests(consumer_tests unit/consumer tailrace_consumer tailrace_simulation)
add_executable(drive_consumer system/consumer/drive_consumer.cpp)
target_link_libraries(drive_consumer PRIVATE tailrace_sinks)
tailrace_tests(testing_tests unit/consumer/testing tailrace_testing)

tailrace_tests(multilang_tests unit/consumer/multilang tailrace_multilang)
tailrace_fuzzer(child_output tailrace_multilang)
tailrace_fuzzer(properties tailrace_multilang)

add_executable(drive_producer system/producer/drive_producer.cpp)
target_link_libraries(drive_producer PRIVATE tailrace::tailrace)

tailrace_tests(items_tests unit/items tailrace_item_api tailrace_simulation)
tailrace_fuzzer(item_json tailrace_items)
add_executable(drive_item_store system/tables/drive_item_store.cpp)
target_link_libraries(drive_item_store PRIVATE tailrace::tailrace)

tailrace_tests(sinks_tests unit/tables/sinks tailrace_sinks tailrace_simulation)
tailrace_tests(dynamodb_sink_tests unit/tables/dynamodb_sink tailrace_sinks tailrace_simulation)
add_executable(drive_sink system/tables/drive_sink.cpp)
target_link_libraries(drive_sink PRIVATE tailrace::tailrace)
add_executable(feed_sink interop/cassandra/feed_sink.cpp)
target_link_libraries(feed_sink PRIVATE tailrace::tailrace)

tailrace_tests(schemas_tests unit/advisor/schemas tailrace_schemas tailrace_simulation)
tailrace_fuzzer(table_schema tailrace_schemas)

tailrace_tests(advisor_tests unit/advisor tailrace_advisor)
tailrace_fuzzer(traffic tailrace_advisor)

tailrace_tests(status_tests unit/admin/status tailrace_status tailrace_simulated_fleet)
tailrace_tests(checkpoints_tests unit/admin/checkpoints tailrace_checkpoints tailrace_consumer tailrace_simulation)
tailrace_fuzzer(checkpoint_file tailrace_checkpoints)
add_executable(drive_admin system/admin/drive_admin.cpp)
target_link_libraries(drive_admin PRIVATE tailrace::tailrace)

add_library(silent_dns MODULE system/cli/silent_dns.c)
target_link_libraries(silent_dns PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(silent_dns PROPERTIES COMPILE_OPTIONS -Wall LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# tests/install compiles this with the system's compilers. It is here so that it is linted.
add_library(one_runtime OBJECT install/one_runtime.cpp)
target_link_libraries(one_runtime PRIVATE tailrace::tailrace)
