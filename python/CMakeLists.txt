# The extension, and beside it links to the Python sources, so that PYTHONPATH=build/python has the whole package.
find_path(TAILRACE_PYTHON_HEADERS Python.h PATH_SUFFIXES python3.12 python3.13 REQUIRED)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tailrace)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(tailrace_python MODULE ${sources})
target_link_libraries(tailrace_python PRIVATE tailrace::tailrace)
target_include_directories(tailrace_python SYSTEM PRIVATE ${TAILRACE_PYTHON_HEADERS})
# The stable ABI of 3.11, which every later CPython keeps.
target_compile_definitions(tailrace_python PRIVATE Py_LIMITED_API=0x030B0000 TAILRACE_VERSION="${PROJECT_VERSION}")
tailrace_export_only(tailrace_python ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(tailrace_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tailrace tailrace/*.py)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tailrace/${module} ${package}/${module} SYMBOLIC)
endforeach()
