if(TARGET tailrace::tailrace)
  return()
endif()

# This gives the flags, and does not name a shared library for CMake to find. CMake would then manage the RPATH of your
# program: pad it with empty entries, which the loader takes for the current folder, and remove it at installation.
get_filename_component(_tailrace "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_tailrace "${_tailrace}/../../.." ABSOLUTE)
add_library(tailrace::tailrace INTERFACE IMPORTED)
target_include_directories(tailrace::tailrace INTERFACE "${_tailrace}/include")
target_compile_features(tailrace::tailrace INTERFACE cxx_std_20)
# A cross linker does not follow the library's own RPATH, hence -rpath-link.
target_link_libraries(tailrace::tailrace INTERFACE
                      "-L\"${_tailrace}/lib\"" "-Wl,-rpath-link,\"${_tailrace}/lib/tailrace\"" -ltailrace -pthread)
if(NOT TAILRACE_NO_RPATH)
  target_link_libraries(tailrace::tailrace INTERFACE "-Wl,-rpath,\"${_tailrace}/lib\"")
endif()
unset(_tailrace)
