# C++20, as a user's project may be.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE tailrace::tailrace)
  set_target_properties(example_${name} PROPERTIES CXX_STANDARD 20)
endforeach()
