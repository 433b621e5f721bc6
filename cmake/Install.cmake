include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The layers are static libraries, so each that the library stands on is installed with it.
get_property(layers GLOBAL PROPERTY TAILRACE_LAYERS)
list(REMOVE_ITEM layers tailrace_cli)
install(TARGETS tailrace_library ${layers} EXPORT tailrace ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/tailrace
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tailrace TYPE INCLUDE)
install(TARGETS tailrace_program COMPONENT program)
# The program is linked with its final RPATH. To rewrite one while installing, CMake pads it with colons, and the loader
# takes each empty entry for the current folder. conda-forge's compiler adds an entry after the padding, so an empty one
# would even survive the rewriting.
set_target_properties(tailrace_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tailrace)
write_basic_package_version_file(tailraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT tailrace NAMESPACE tailrace:: FILE tailraceTargets.cmake DESTINATION ${package_folder})
install(FILES cmake/tailraceConfig.cmake cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/tailraceConfigVersion.cmake
        DESTINATION ${package_folder})
