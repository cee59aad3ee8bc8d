# One program for each fuzz_*.c. With SDTRACE_FUZZ it is a fuzzer, which scripts/fuzz runs; without,
# it is a test that replays the seeds and the findings.
add_library(fuzz_sample MODULE sample.c)
target_include_directories(fuzz_sample PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(fuzz_sample PROPERTIES
  COMPILE_OPTIONS "-O2;-g" LINK_OPTIONS -nostdlib PREFIX "" OUTPUT_NAME sample
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(fuzz_common OBJECT fuzz.c $<IF:$<BOOL:${SDTRACE_FUZZ}>,libfuzzer.c,replay.c>)
target_include_directories(fuzz_common PUBLIC ..)
target_compile_definitions(fuzz_common PRIVATE FUZZ_SAMPLE="$<TARGET_FILE:fuzz_sample>")
target_link_libraries(fuzz_common PUBLIC sdtrace_core sdtrace_warnings)

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE fuzz_ "" target ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_common sdtrace_api)
  add_dependencies(${name} fuzz_sample)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(SDTRACE_FUZZ)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME fuzz/${target} COMMAND Python3::Interpreter
      ${CMAKE_CURRENT_SOURCE_DIR}/replay.py ${target} $<TARGET_FILE:${name}>)
    set_tests_properties(fuzz/${target} PROPERTIES TIMEOUT 600)
  endif()
endforeach()
