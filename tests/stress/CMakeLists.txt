# tools/test_churn.py and tools/test_deaths.py run it.
add_executable(churner churner.c)
target_link_libraries(churner PRIVATE api_stage)
set_target_properties(churner PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
