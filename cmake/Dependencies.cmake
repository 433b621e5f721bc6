# The AWS SDK caches this later. Left set, it would add -pthread at the second configuration, and rebuild everything.
unset(THREADS_HAVE_PTHREAD_ARG CACHE)
find_package(Threads REQUIRED)
find_package(AWSSDK REQUIRED COMPONENTS core)
find_package(aws-c-event-stream REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(libdeflate REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)
find_package(zstd REQUIRED)

# cpp-httplib's own target would compile TLS and compression in, and the program serves neither.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
add_library(httplib::httplib INTERFACE IMPORTED)
target_include_directories(httplib::httplib INTERFACE ${HTTPLIB_INCLUDE_DIR})

# Asio ships no CMake package.
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
add_library(asio::asio INTERFACE IMPORTED)
target_include_directories(asio::asio INTERFACE ${ASIO_INCLUDE_DIR})
target_link_libraries(asio::asio INTERFACE Threads::Threads)
