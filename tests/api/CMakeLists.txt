# One program for each test_*.c, on the public API alone. tools/test_api.py runs them, because they
# need what its harness gives: targets, an unprivileged user and each backend in turn.
add_library(api_stage STATIC stage.c)
target_include_directories(api_stage PUBLIC ..)
target_compile_definitions(api_stage PUBLIC _GNU_SOURCE)
target_link_libraries(api_stage PUBLIC sdtrace sdtprovider sdtrace_warnings PkgConfig::CUNIT Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(api_${name} ${source})
  target_link_libraries(api_${name} PRIVATE api_stage)
  set_target_properties(api_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

foreach(name mixed stacks_host)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE api_stage)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
