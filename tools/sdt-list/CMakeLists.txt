add_executable(sdt-list functions.c json.c main.c table.c walk.c)
target_link_libraries(sdt-list PRIVATE sdtrace sdt_tools sdtrace_warnings)
