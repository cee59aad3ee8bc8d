# The programs of tools/test_faults.py, which fails each call of a start in turn.
add_library(faults_cues OBJECT cues.c)
target_compile_definitions(faults_cues PUBLIC _GNU_SOURCE)
target_link_libraries(faults_cues PUBLIC sdtrace_warnings ${CMAKE_DL_LIBS})

add_executable(faults_saboteur saboteur.c calls.c)
target_link_libraries(faults_saboteur PRIVATE sdtrace_core sdtrace_warnings)

add_executable(faults_host host.c)
target_link_libraries(faults_host PRIVATE faults_cues sdtrace)

add_executable(faults_monitor ${PROJECT_SOURCE_DIR}/tools/monitor/main.c begin.c)
target_link_libraries(faults_monitor PRIVATE faults_cues sdtrace_core)

# For tools/test_states.py: a monitor with a bug in it.
add_executable(faults_buggy_monitor ${PROJECT_SOURCE_DIR}/tools/monitor/main.c bug.c)
target_link_libraries(faults_buggy_monitor PRIVATE sdtrace_core)
target_link_options(faults_buggy_monitor PRIVATE LINKER:--wrap=lifecycle_on_clone)

foreach(name saboteur host monitor buggy_monitor)
  set_target_properties(faults_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
