# A user's project. TAILRACE_GIT names a repository to fetch, and without it Tailrace must be installed.
cmake_minimum_required(VERSION 3.29)
project(user LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(TAILRACE_GIT)
  include(FetchContent)
  FetchContent_Declare(tailrace GIT_REPOSITORY ${TAILRACE_GIT} GIT_TAG ${TAILRACE_TAG} EXCLUDE_FROM_ALL)
  FetchContent_MakeAvailable(tailrace)
else()
  find_package(tailrace 0.1 REQUIRED)
endif()

foreach(name IN ITEMS automatic land_in_dynamodb testing_a_handler)
  add_executable(${name} ${EXAMPLES}/${name}.cpp)
  target_link_libraries(${name} PRIVATE tailrace::tailrace)
endforeach()
install(TARGETS automatic COMPONENT user)
