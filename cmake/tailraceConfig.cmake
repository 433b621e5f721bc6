# The AWS SDK's own package needs a C compiler.
enable_language(C)
include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tailraceTargets.cmake)
