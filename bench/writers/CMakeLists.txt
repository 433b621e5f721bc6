add_executable(bench_writer writer.cpp)
target_link_libraries(bench_writer PRIVATE tailrace::tailrace)
