add_executable(bench_reader reader.cpp)
target_link_libraries(bench_reader PRIVATE tailrace::tailrace fmt::fmt libdeflate::libdeflate_shared)

add_executable(bench_floor floor.cpp)
target_link_libraries(bench_floor PRIVATE CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json)
