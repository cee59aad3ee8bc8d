# Built so that they keep working, and never installed as programs.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(example allocs count self)
  add_executable(example_${example} ${example}.c)
  target_link_libraries(example_${example} PRIVATE sdtrace sdtrace_warnings)
  set_target_properties(example_${example} PROPERTIES OUTPUT_NAME ${example})
endforeach()

# Only compiled: a sanitized program makes a poor target, so the tests build their own.
add_library(example_tick OBJECT tick.c)
target_link_libraries(example_tick PRIVATE sdtprovider sdtrace_warnings)
