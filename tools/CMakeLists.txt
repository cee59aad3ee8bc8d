add_subdirectory(monitor)
add_subdirectory(sdt-list)
add_subdirectory(sdt-trace)
