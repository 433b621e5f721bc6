# Designated initializers that leave members at their defaults are the house style, hence the first exception.
# The second takes the files of a unity build for headers.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wnon-virtual-dtor -Woverloaded-virtual
                    -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# Makes src/<folder> a library, which is named after the folder's last part: tailrace_s3 for aws/s3.
#
#   NAME   another name, in place of that last part
#   WITH   subfolders that belong to the same library
#   ABOVE  layers whose headers it may include, along with all that they may include
#   HIDES  layers whose headers it may include, and those above it may not
#   USES   third-party libraries
#
# Any other include from src/ fails the build, which keeps the dependencies pointing one way.
function(tailrace_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME" "WITH;ABOVE;HIDES;USES")
  if(NOT arg_NAME)
    cmake_path(GET folder FILENAME arg_NAME)
  endif()
  set(target tailrace_${arg_NAME})
  list(TRANSFORM arg_WITH PREPEND ${folder}/)
  list(TRANSFORM arg_ABOVE PREPEND tailrace_)
  list(TRANSFORM arg_HIDES PREPEND tailrace_)

  set(files "")
  foreach(part IN LISTS folder arg_WITH)
    file(GLOB found CONFIGURE_DEPENDS ${part}/*.cpp ${part}/*.hpp)
    list(APPEND files ${found})
  endforeach()

  set(shown ${folder} ${arg_WITH})
  set(allowed ${shown})
  foreach(layer IN LISTS arg_ABOVE arg_HIDES)
    get_target_property(beneath ${layer} TAILRACE_SHOWN_FOLDERS)
    list(APPEND allowed ${beneath})
    if(layer IN_LIST arg_ABOVE)
      list(APPEND shown ${beneath})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES shown)
  list(REMOVE_DUPLICATES allowed)

  set(check ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckIncludes.cmake)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${arg_NAME}.includes_checked)
  add_custom_command(OUTPUT ${stamp} DEPENDS ${files} ${check} COMMENT "Checking the includes of ${folder}" VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} "-DFILES=${files}"
                             "-DALLOWED=${allowed}" -DSTAMP=${stamp} -P ${check})
  add_custom_target(check_${arg_NAME}_includes DEPENDS ${stamp})

  list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
  add_library(${target} STATIC ${files})
  add_dependencies(${target} check_${arg_NAME}_includes)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/src>")
  target_link_libraries(${target} PUBLIC ${arg_ABOVE} ${arg_HIDES} ${arg_USES})
  set_target_properties(${target} PROPERTIES TAILRACE_SHOWN_FOLDERS "${shown}" POSITION_INDEPENDENT_CODE ON)
  # Otherwise the compiler inlines no function that another shared library might replace.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  set_property(GLOBAL APPEND PROPERTY TAILRACE_LAYERS ${target})
  if(TAILRACE_PRECOMPILE_HEADERS)
    tailrace_use_precompiled_headers(${target})
  endif()
endfunction()

# Compiles the headers that nearly every layer uses, once for all of them. This shortens a first build, but keeps ccache
# from helping with later ones. No layer can own them, since the others would need all of its macros.
function(tailrace_use_precompiled_headers target)
  if(NOT TARGET tailrace_common_headers)
    file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
    add_library(tailrace_common_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/common_headers.cpp)
    target_link_libraries(tailrace_common_headers PRIVATE fmt::fmt Threads::Threads)
    set_target_properties(tailrace_common_headers PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_precompile_headers(tailrace_common_headers PRIVATE <algorithm> <chrono> <coroutine> <deque> <expected>
                              <filesystem> <functional> <map> <memory> <mutex> <optional> <ranges> <set> <span> <string>
                              <thread> <unordered_map> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
  endif()
  target_precompile_headers(${target} REUSE_FROM tailrace_common_headers)
  # A layer whose flags do not match reads the headers as usual.
  target_compile_options(${target} PRIVATE -Wno-error=invalid-pch)
endfunction()

# Has a shared library export only what the linker's version script names.
function(tailrace_export_only target script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()
