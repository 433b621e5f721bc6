find_package(Threads REQUIRED)
find_package(AWSSDK REQUIRED COMPONENTS core)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)

# Asio ships no CMake package.
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
add_library(asio::asio INTERFACE IMPORTED)
target_include_directories(asio::asio INTERFACE ${ASIO_INCLUDE_DIR})
target_link_libraries(asio::asio INTERFACE Threads::Threads)
