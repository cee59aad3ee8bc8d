add_executable(sdt-list functions.c json.c listing.c main.c markers.c walk.c)
target_link_libraries(sdt-list PRIVATE sdtrace sdt_tools sdtrace_warnings)
