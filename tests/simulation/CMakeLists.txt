# Optimised in every preset, since a run spends much of its time in the fakes.
file(GLOB sources CONFIGURE_DEPENDS world/*.cpp fakes/*.cpp)
add_library(tailrace_simulation STATIC ${sources})
target_compile_options(tailrace_simulation PRIVATE -O2)
target_link_libraries(tailrace_simulation PUBLIC tailrace_runtime)

tailrace_tests(simulation_tests . tailrace_simulation)

add_executable(serve_fakes programs/serve_fakes.cpp)
target_link_libraries(serve_fakes PRIVATE tailrace_simulation)
