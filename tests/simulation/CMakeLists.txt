# Optimised in every preset, since a run spends much of its time in the fakes.
file(GLOB sources CONFIGURE_DEPENDS world/*.cpp fakes/*.cpp)
add_library(tailrace_simulation STATIC ${sources})
target_compile_options(tailrace_simulation PRIVATE -O2)
target_link_libraries(tailrace_simulation PUBLIC tailrace_runtime AWS::aws-c-common ZLIB::ZLIB)

file(GLOB sources CONFIGURE_DEPENDS fleet/*.cpp)
add_library(tailrace_simulated_fleet STATIC ${sources})
target_link_libraries(tailrace_simulated_fleet PUBLIC tailrace_simulation tailrace_checkpoints tailrace_consumer)

tailrace_tests(simulation_tests . tailrace_simulated_fleet)
target_compile_definitions(simulation_tests PRIVATE SCENARIO_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/scenarios")
tailrace_tests(migration_tests migration tailrace_simulated_fleet tailrace_migration_admin)
tailrace_tests(simulated_producer_tests producer tailrace_simulation tailrace_producer)
tailrace_tests(change_stream_tests change_streams tailrace_simulation tailrace_consumer tailrace_items tailrace_checkpoints)
tailrace_tests(simulated_sink_tests sinks tailrace_simulation tailrace_sinks)

add_executable(soak programs/soak.cpp)
target_link_libraries(soak PRIVATE tailrace_simulated_fleet CLI11::CLI11)

add_executable(scale programs/scale.cpp)
target_link_libraries(scale PRIVATE tailrace_simulated_fleet)

add_executable(serve_fakes programs/serve_fakes.cpp)
target_link_libraries(serve_fakes PRIVATE tailrace_simulation)
