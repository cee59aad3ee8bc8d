# bench.py runs this, and compiles the target itself. No test depends on how long anything takes.
add_executable(bench_reader reader.c)
target_link_libraries(bench_reader PRIVATE sdtrace sdtrace_warnings)
set_target_properties(bench_reader PROPERTIES
  OUTPUT_NAME reader RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
