# What a C++ project needs besides the binaries. tools/package adds those, with the libraries that they use.
include(CMakePackageConfigHelpers)

install(TARGETS tailrace_library LIBRARY DESTINATION lib)
install(DIRECTORY include/tailrace DESTINATION include)

write_basic_package_version_file(tailraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tailraceConfig.cmake ${PROJECT_BINARY_DIR}/tailraceConfigVersion.cmake
        DESTINATION lib/cmake/tailrace)

configure_file(cmake/tailrace.pc.in tailrace.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tailrace.pc DESTINATION lib/pkgconfig)

# The library is linked with its final RPATH. To rewrite one while installing, CMake pads it with colons, and the loader
# takes each empty entry for the current folder.
set_target_properties(tailrace_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

add_library(tailrace_no_public_suffixes MODULE tools/package/no_public_suffixes.c)
set_target_properties(tailrace_no_public_suffixes PROPERTIES OUTPUT_NAME psl SUFFIX .so.5 COMPILE_OPTIONS -Wall
                                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/replacements)

add_custom_target(tailrace_shipped DEPENDS tailrace_program tailrace_python tailrace_no_public_suffixes)

# What tools/package must know of this build. Lists have semicolons.
if(NOT TAILRACE_LIBRARY_PREFIXES)
  set(TAILRACE_LIBRARY_PREFIXES ${CMAKE_PREFIX_PATH})
endif()
file(CONFIGURE OUTPUT description.json @ONLY CONTENT [=[{
  "version": "@PROJECT_VERSION@",
  "machine": "@CMAKE_SYSTEM_PROCESSOR@",
  "strip": "@CMAKE_STRIP@",
  "emulator": "@CMAKE_CROSSCOMPILING_EMULATOR@",
  "prefixes": "@TAILRACE_LIBRARY_PREFIXES@"
}
]=])
