# One test for each test_*.py. They share nothing, so ctest may run them side by side.
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
list(FILTER scripts EXCLUDE REGEX "/test_hardening.py$") # only for scripts/test-guest
if(SDTRACE_SANITIZE) # it makes builds of its own, so a second run would show nothing new
  list(FILTER scripts EXCLUDE REGEX "/test_packages.py$")
endif()
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REGEX REPLACE ^test_ tools/ test ${name})
  add_test(NAME ${test} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${name})
  set_tests_properties(${test} PROPERTIES
    TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT SDTRACE_BUILD=${PROJECT_BINARY_DIR})
endforeach()

# The longest start first, or one of them would run on alone at the end.
set_tests_properties(tools/timed_waits tools/unharmed tools/instructions tools/kernel
  PROPERTIES COST 100)
