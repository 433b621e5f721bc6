# This folder is also a project by itself, of an installed Tailrace.
cmake_minimum_required(VERSION 3.25)
project(tailrace_examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tailrace REQUIRED)
endif()

# C++20, as a user's project may be.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE tailrace::tailrace)
  set_target_properties(example_${name} PROPERTIES CXX_STANDARD 20 CXX_SCAN_FOR_MODULES OFF)
endforeach()
