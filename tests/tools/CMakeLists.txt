# One test for each test_*.py. They share nothing, so ctest may run them side by side.
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
list(FILTER scripts EXCLUDE REGEX "/test_hardening.py$") # only for scripts/test-guest
if(SDTRACE_SANITIZE) # it makes builds of its own, so a second run would show nothing new
  list(FILTER scripts EXCLUDE REGEX "/test_packages.py$")
endif()

# Under the sanitizers the backends take turns at the cases of a test, most of which vary only the
# target. These files run in full: their cases race an attach, or take the library down other paths.
set(in_full api attach churn early faults gaps hostile)

foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REGEX REPLACE ^test_ tools/ test ${name})
  set(cases ${name})
  if(SDTRACE_SANITIZE AND name STREQUAL "test_deaths") # the rest is about what dead tracers leave
    set(cases test_deaths.Deaths)
  endif()
  add_test(NAME ${test} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${cases})
  set_tests_properties(${test} PROPERTIES
    TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT SDTRACE_BUILD=${PROJECT_BINARY_DIR})
  string(REGEX REPLACE ^test_ "" topic ${name})
  if(SDTRACE_SANITIZE AND NOT topic IN_LIST in_full)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT SDTRACE_TEST_SPREAD=1)
  endif()
endforeach()

# The longest start first, or one of them would run on alone at the end.
set_tests_properties(tools/timed_waits tools/unharmed tools/instructions tools/kernel tools/busy
  tools/own_code tools/whole_files tools/variables tools/toolchains tools/churn tools/deaths
  tools/faults tools/matrix tools/patch_groups PROPERTIES COST 100)

# CI leaves these out under the sanitizers. The first group checks files, and the second spends its
# time in compilers, other tracers and targets, none of which the sanitizers see.
set_tests_properties(tools/abi tools/harness tools/layers tools/manual
  tools/bench tools/bench_arming tools/causality tools/cookbook tools/header tools/instructions
  tools/matrix tools/memory tools/peers tools/real_load tools/runtime_image tools/timed_waits
  tools/toolchains tools/unharmed PROPERTIES LABELS unsanitized)

# CI runs these only under the sanitizers, where they have all the same cases.
set_tests_properties(tools/compressed_dwarf tools/faults tools/gaps tools/go tools/go_stripped
  tools/hostile tools/list_files tools/list_functions tools/long_runs tools/overlap
  tools/patch_groups tools/released tools/trace_cli tools/trace_processes tools/workloads
  PROPERTIES LABELS sanitizers_suffice)
