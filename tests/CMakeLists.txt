pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

add_subdirectory(unit)
add_subdirectory(tools)
