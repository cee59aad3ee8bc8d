pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)

add_subdirectory(unit)
