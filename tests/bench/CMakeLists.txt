# The rows run this, and compile their targets and peers themselves.
add_executable(bench_reader reader.c)
target_compile_definitions(bench_reader PRIVATE _GNU_SOURCE)
target_compile_options(bench_reader PRIVATE -fno-plt)
target_link_libraries(bench_reader PRIVATE sdtrace sdtrace_warnings)
set_target_properties(bench_reader PROPERTIES
  OUTPUT_NAME reader RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# It traces a copy of itself, so under sanitizers its figures mean nothing.
add_executable(bench_stacks stacks.c)
target_compile_definitions(bench_stacks PRIVATE _GNU_SOURCE)
target_link_libraries(bench_stacks PRIVATE sdtrace Threads::Threads)
set_target_properties(bench_stacks PROPERTIES
  OUTPUT_NAME stacks RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
