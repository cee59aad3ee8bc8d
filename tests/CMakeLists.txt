pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)

add_subdirectory(unit)
add_subdirectory(tools)
add_subdirectory(api)
add_subdirectory(bench)
add_subdirectory(stress)
