# A user's project of every program in EXAMPLES. TAILRACE_GIT names a repository to fetch, and without it Tailrace must
# be installed.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

if(TAILRACE_GIT)
  include(FetchContent)
  FetchContent_Declare(tailrace GIT_REPOSITORY ${TAILRACE_GIT} GIT_TAG ${TAILRACE_TAG} EXCLUDE_FROM_ALL)
  FetchContent_MakeAvailable(tailrace)
else()
  find_package(tailrace 0.1 REQUIRED)
endif()

file(GLOB sources ${EXAMPLES}/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tailrace::tailrace)
endforeach()
install(TARGETS automatic COMPONENT user)
