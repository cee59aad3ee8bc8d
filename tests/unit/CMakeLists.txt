# One program for each test_*.c, linked against the library's inside. Those in an architecture's
# folder are built only for it.
file(GLOB sources CONFIGURE_DEPENDS test_*.c ${CMAKE_SYSTEM_PROCESSOR}/test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ..)
  target_compile_definitions(${name} PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
  target_link_libraries(${name} PRIVATE sdtrace_core sdtprovider PkgConfig::CUNIT)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  string(REPLACE test_ unit/ test ${name})
  add_test(NAME ${test} COMMAND ${name})
  set_tests_properties(${test} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
  if(name MATCHES "^test_(object_.*|packed_section|variables)$") # these read files, at length
    set_tests_properties(${test} PROPERTIES LABELS sanitizers_suffice)
  endif()
endforeach()

# This one drives the public handles, and reaches behind them.
target_link_libraries(test_host_checks PRIVATE sdtrace_api)
target_compile_definitions(test_host_checks PRIVATE MONITOR="$<TARGET_FILE:sdtrace-monitor>")
add_dependencies(test_host_checks sdtrace-monitor)

# This one too, and it makes allocations fail.
target_link_libraries(test_made_up_spans PRIVATE sdtrace_api)
target_link_options(test_made_up_spans PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=reallocarray)
