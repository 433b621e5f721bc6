# AWS publishes each service's endpoint rules, and the list of its partitions, as JSON in its SDKs. We compile in those
# of the botocore that is in the environment, so nothing needs botocore once the library is built.

# Run as a script, this file writes OUTPUT. FILES is a list of NAME=PATH.
if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(file IN LISTS FILES)
    string(REGEX MATCH "^([^=]+)=(.+)$" file "${file}")
    set(name "${CMAKE_MATCH_1}")
    file(READ "${CMAKE_MATCH_2}" json)
    # Indentation is most of each file. No JSON string holds a line break, so none is changed.
    foreach(width 64 32 16 8 4 2 1 0)
      string(REPEAT " " ${width} spaces)
      if(width EQUAL 0)
        string(REPLACE "\n" "" json "${json}")
      else()
        string(REPLACE "\n${spaces}" "\n" json "${json}")
      endif()
    endforeach()
    string(APPEND entries "  if (name == \"${name}\") return R\"json(${json})json\"sv;\n")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"aws/endpoint_rules.hpp\"

std::string_view tailrace::aws::endpoint_data(std::string_view name) {
  using namespace std::string_view_literals;
${entries}  return {};
}
")
  return()
endif()

# Adds `endpoint_data` to the target, with the rules of each `Service` that a file in `folder` defines.
function(tailrace_embed_endpoint_rules target folder)
  cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST prefixes)
  list(PREPEND prefixes ${CMAKE_PREFIX_PATH})
  list(APPEND prefixes ${CMAKE_SYSTEM_PREFIX_PATH} ${aws-c-sdkutils_DIR}/../../..)
  list(TRANSFORM prefixes APPEND /lib/python3*/*-packages/botocore/data)
  set(candidates "")
  foreach(pattern IN LISTS prefixes)
    file(GLOB found ${pattern})
    list(APPEND candidates ${found})
  endforeach()
  if(NOT EXISTS "${TAILRACE_BOTOCORE_DATA}/partitions.json")
    unset(TAILRACE_BOTOCORE_DATA CACHE)  # The environment may have been made again, with another Python.
  endif()
  find_path(TAILRACE_BOTOCORE_DATA partitions.json PATHS ${candidates} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
            DOC "botocore's data folder, which has AWS's endpoint rules")
  if(NOT TAILRACE_BOTOCORE_DATA)
    message(FATAL_ERROR "AWS's endpoint rules were not found. Put the environment of environment.yml in "
                        "CMAKE_PREFIX_PATH, or set TAILRACE_BOTOCORE_DATA to the folder botocore/data of its source.")
  endif()

  set(paths ${TAILRACE_BOTOCORE_DATA}/partitions.json)
  set(files partitions=${paths})
  file(GLOB sources ${folder}/*.hpp ${folder}/*.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/service.hpp)
  foreach(source IN LISTS sources)
    file(READ ${source} text)
    string(REGEX MATCHALL "constexpr Service [a-z0-9_]+{[ \n]*\"[^\"]+\",[ \n]*\"[A-Z0-9_]+\"" services "${text}")
    list(TRANSFORM services REPLACE ".*\"([A-Z0-9_]+)\"$" "\\1")
    foreach(id IN LISTS services)
      # The folder of SSO_OIDC is sso-oidc, and that of DYNAMODB_STREAMS is dynamodbstreams.
      string(TOLOWER ${id} name)
      string(REPLACE "_" "*" name ${name})
      file(GLOB versions ${TAILRACE_BOTOCORE_DATA}/${name}/*/endpoint-rule-set-1.json)
      if(NOT versions)
        message(FATAL_ERROR "${TAILRACE_BOTOCORE_DATA} has no endpoint-rule-set-1.json for the service ${id}")
      endif()
      list(GET versions -1 newest)
      list(APPEND paths ${newest})
      list(APPEND files ${id}=${newest})
    endforeach()
  endforeach()

  set(output ${CMAKE_CURRENT_BINARY_DIR}/endpoint_data.cpp)
  add_custom_command(OUTPUT ${output} DEPENDS ${paths} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} "-DFILES=${files}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
