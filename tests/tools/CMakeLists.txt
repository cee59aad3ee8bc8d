# One test for each test_*.py. They share nothing, so ctest may run them side by side.
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
list(FILTER scripts EXCLUDE REGEX "/test_hardening.py$") # only for scripts/test-guest
if(SDTRACE_SANITIZE) # it makes builds of its own, so a second run would show nothing new
  list(FILTER scripts EXCLUDE REGEX "/test_packages.py$")
endif()

# Under the sanitizers the backends take turns at the cases of a test, most of which vary only the
# target. These files run in full: their cases race an attach, or take the library down other paths.
set(in_full api attach busy churn deaths early faults gaps hostile)

foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REGEX REPLACE ^test_ tools/ test ${name})
  add_test(NAME ${test} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${name})
  set_tests_properties(${test} PROPERTIES
    TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT SDTRACE_BUILD=${PROJECT_BINARY_DIR})
  string(REGEX REPLACE ^test_ "" topic ${name})
  if(SDTRACE_SANITIZE AND NOT topic IN_LIST in_full)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT SDTRACE_TEST_SPREAD=1)
  endif()
endforeach()

# The longest start first, or one of them would run on alone at the end.
set_tests_properties(tools/timed_waits tools/unharmed tools/instructions tools/kernel
  tools/busy tools/own_code tools/whole_files tools/variables tools/toolchains PROPERTIES COST 100)

# CI leaves these out under the sanitizers. The first group checks files, and the second spends its
# time in compilers, other tracers and targets, none of which the sanitizers see.
set_tests_properties(tools/abi tools/harness tools/layers tools/manual
  tools/bench tools/bench_arming tools/header tools/instructions tools/matrix tools/toolchains
  tools/unharmed PROPERTIES LABELS unsanitized)
