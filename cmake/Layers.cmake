# Designated initializers that leave members at their defaults are the house style, hence the first exception.
# The second takes the files of a unity build for headers.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wnon-virtual-dtor -Woverloaded-virtual
                    -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# Makes the folder src/<name> the library tailrace_<name>. It may include only the layers in ABOVE and those
# beneath them, which keeps the dependencies pointing one way. USES names third-party libraries.
function(tailrace_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ABOVE;USES")
  set(visible ${name})
  foreach(layer IN LISTS arg_ABOVE)
    get_target_property(beneath tailrace_${layer} TAILRACE_VISIBLE_LAYERS)
    list(APPEND visible ${beneath})
  endforeach()
  list(REMOVE_DUPLICATES visible)

  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.hpp)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"[a-z_]+/")
    list(TRANSFORM includes REPLACE "^#include \"([a-z_]+)/.*" "\\1")
    list(REMOVE_ITEM includes tailrace ${visible})
    if(includes)
      message(SEND_ERROR "${file} includes from '${includes}', which is not beneath the layer '${name}'")
    endif()
  endforeach()

  list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM arg_ABOVE PREPEND tailrace_)
  add_library(tailrace_${name} STATIC ${files})
  target_include_directories(tailrace_${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/src>")
  target_link_libraries(tailrace_${name} PUBLIC ${arg_ABOVE} ${arg_USES})
  set_target_properties(tailrace_${name} PROPERTIES TAILRACE_VISIBLE_LAYERS "${visible}")
endfunction()
