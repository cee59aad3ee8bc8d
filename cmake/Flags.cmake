set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Targets link this to get the project's warnings.
add_library(sdtrace_warnings INTERFACE)
target_compile_options(sdtrace_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wconversion;-Wformat=2;-Wundef;-Wvla>"
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes;-Wwrite-strings>")

add_link_options(LINKER:--as-needed LINKER:-z,noexecstack)

if(SDTRACE_WERROR)
  add_compile_options(-Werror)
endif()

if(SDTRACE_FUZZ)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
endif()

if(SDTRACE_SANITIZE OR SDTRACE_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # This builds a third faster than -O2, and leaves more accesses in the code to be checked.
  add_compile_options($<$<CONFIG:RelWithDebInfo>:-O1>)
  # Reports need only lines, which is a quarter faster again. A Debug build has the variables too.
  add_compile_options($<$<CONFIG:RelWithDebInfo>:-g1>)
endif()
