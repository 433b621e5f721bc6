# What the library needs.

# As AWS's C libraries ask later. Flags that change at the second configuration would rebuild everything.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(aws-c-event-stream REQUIRED)
find_package(aws-c-sdkutils REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(libdeflate REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3.0.3 REQUIRED)  # Before that, an HMAC that is begun again keeps the last message.
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)

# Asio ships no CMake package.
if(NOT TARGET asio::asio)
  find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
  add_library(asio::asio INTERFACE IMPORTED)
  target_include_directories(asio::asio INTERFACE ${ASIO_INCLUDE_DIR})
  target_link_libraries(asio::asio INTERFACE Threads::Threads)
endif()
