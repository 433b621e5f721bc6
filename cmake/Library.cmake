# Joins the layers into tailrace::tailrace. Its user sees the public headers, and none of ours or of a third party's.
get_property(layers GLOBAL PROPERTY TAILRACE_LAYERS)

if(PROJECT_IS_TOP_LEVEL)
  # One shared library serves the program, the Python package and users' own programs.
  list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(tailrace_library SHARED ${objects})
  target_link_libraries(tailrace_library PRIVATE ${layers})
  tailrace_export_only(tailrace_library ${CMAKE_CURRENT_LIST_DIR}/library_exports.map)
  target_link_options(tailrace_library PRIVATE LINKER:-Bsymbolic-functions)
  # The layout of the public structs may change with each minor version.
  set_target_properties(tailrace_library PROPERTIES OUTPUT_NAME tailrace
                                                    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
else()
  # A project that builds us as a part of itself links the layers into its programs, and has no file of ours to ship.
  add_library(tailrace_library INTERFACE)
  list(TRANSFORM layers REPLACE ".+" "$<LINK_ONLY:\\0>")
  target_link_libraries(tailrace_library INTERFACE ${layers})
endif()

target_include_directories(tailrace_library INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_options(tailrace_library INTERFACE -pthread)
target_compile_features(tailrace_library INTERFACE cxx_std_20)
add_library(tailrace::tailrace ALIAS tailrace_library)
