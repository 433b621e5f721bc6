tailrace_layer(support USES fmt::fmt OpenSSL::Crypto simdjson::simdjson simdutf::simdutf)
tailrace_layer(runtime ABOVE support USES asio::asio CURL::libcurl)
tailrace_layer(aws ABOVE runtime USES aws-cpp-sdk-core)
tailrace_layer(dynamodb ABOVE aws)
tailrace_layer(kinesis ABOVE aws)
tailrace_layer(settings ABOVE support)
tailrace_layer(metadata ABOVE dynamodb kinesis)
tailrace_layer(coordination ABOVE metadata settings)
tailrace_layer(consumer ABOVE coordination)
tailrace_layer(inspection ABOVE coordination)
tailrace_layer(cql ABOVE support)
tailrace_layer(partitions ABOVE cql dynamodb kinesis)
tailrace_layer(s3 ABOVE aws)
tailrace_layer(items ABOVE dynamodb s3
               USES libdeflate::libdeflate_shared nlohmann_json::nlohmann_json zstd::libzstd_shared)

tailrace_layer(cli ABOVE consumer inspection items partitions USES CLI11::CLI11)

add_library(tailrace::tailrace ALIAS tailrace_consumer)

add_executable(tailrace_program cli/main.cpp)
target_link_libraries(tailrace_program PRIVATE tailrace_cli)
target_compile_definitions(tailrace_program PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
set_target_properties(tailrace_program PROPERTIES OUTPUT_NAME tailrace)
