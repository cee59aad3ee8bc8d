# Compiles the code that runs in the target, checks it, and writes it to OUTPUT/image.c as an array.
#   cmake -DTOOLS=tools.cmake -DROUTINES=FOLDER -DOUTPUT=FOLDER -P build_image.cmake
#
# The flags are fixed, since the usual ones add what cannot work there: calls into a sanitizer or a
# profiler, a canary in thread-local storage, or code that is only made when the library is linked.
# Those that turn something off are for compilers that have it on by default.
cmake_minimum_required(VERSION 3.18)
include(${TOOLS})
set(here ${CMAKE_CURRENT_LIST_DIR})

set(flags -std=gnu11 -O2 -I${here}/.. -I${here}/${MACHINE}
  -Wall -Wextra -Wshadow -Wconversion -Wundef -Wvla ${WARNINGS}
  -ffreestanding -fPIE -fvisibility=hidden -mgeneral-regs-only -fno-jump-tables
  -fno-stack-protector -U_FORTIFY_SOURCE -fno-asynchronous-unwind-tables -fno-unwind-tables)
set(flags_GNU -fomit-frame-pointer -fno-stack-clash-protection -fno-tree-loop-distribute-patterns
  -fno-reorder-blocks-and-partition)

# MACHINE/frame.h says which registers a routine has to leave alone. On x86-64 a site's stack is
# only aligned to a word, and the direction flag may be set, which rules out string instructions.
set(flags_x86_64 -mno-red-zone -fcf-protection=none)
set(flags_x86_64_GNU -ffixed-rbp -mstringop-strategy=libcall -mpreferred-stack-boundary=3)
foreach(register rbx r12 r13 r14 r15)
  list(APPEND flags_x86_64_GNU -fcall-used-${register})
endforeach()
set(flags_x86_64_Clang -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -mstack-alignment=8)
set(flags_aarch64 -mcmodel=tiny -mbranch-protection=none -mno-outline-atomics -fomit-frame-pointer)
foreach(number 9 10 11 12 13 18 20 21 22 23 24 25 26 27 28 30)
  list(APPEND flags_aarch64 -ffixed-x${number})
endforeach()
if(NOT COMPILER_ID STREQUAL "GNU")
  set(COMPILER_ID Clang)
endif()
list(APPEND flags ${flags_${COMPILER_ID}} ${flags_${MACHINE}} ${flags_${MACHINE}_${COMPILER_ID}})

# Runs a tool, and leaves what it prints in `printed`.
function(run problem)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${OUTPUT} RESULT_VARIABLE status
    OUTPUT_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${problem}")
  endif()
  set(printed "${output}" PARENT_SCOPE)
endfunction()

file(MAKE_DIRECTORY ${OUTPUT})
file(REMOVE ${OUTPUT}/image.c)
file(GLOB sources ${ROUTINES}/*.c)
run("The runtime does not assemble." ${COMPILER} -I${here}/.. -c ${here}/${MACHINE}/entry.S)
run("The runtime does not compile." ${COMPILER} ${flags} -fstack-usage -c ${sources})

# Each function that is left is a routine, so nothing is called, and its frame is all of its stack.
set(objects entry.o)
set(hit_stack 0)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  list(APPEND objects ${name}.o)
  file(STRINGS ${OUTPUT}/${name}.su usages)
  foreach(usage ${usages})
    string(REGEX MATCH "([^:]*)\t([0-9]+)\t(.*)$" usage "${usage}")
    set(function ${CMAKE_MATCH_1})
    set(bytes ${CMAKE_MATCH_2})
    if(NOT CMAKE_MATCH_3 STREQUAL "static")
      message(FATAL_ERROR "The stack of ${function} has no fixed size. "
                          "A routine can have no variable or over-aligned array.")
    elseif(NOT function MATCHES "^runtime_")
      message(FATAL_ERROR "${function} was not inlined. "
                          "A routine cannot call: make the function INLINED, and do not recurse.")
    endif()
    if(NOT name STREQUAL "rescue" AND bytes GREATER hit_stack)
      set(hit_stack ${bytes})
    endif()
    string(APPEND limits "_Static_assert(${bytes} <= ROUTINE_STACK, "
      "\"${function} takes ${bytes} bytes of stack, which is more than ROUTINE_STACK\");\n")
  endforeach()
endforeach()

# The image may lie at any multiple of 64. If it needs no relocation, it is the same at each.
foreach(address 0x100000 0x7654c0)
  run("The runtime does not link. It can use no library, and have no variable outside its stack."
    ${LINKER} -static -z noexecstack -T ${here}/image.ld --section-start=.text=${address}
    -o ${address}.elf ${objects})
  run("The runtime cannot be copied out of its ELF file."
    ${OBJCOPY} -O binary -j .text ${address}.elf ${address}.bin)
  file(READ ${OUTPUT}/${address}.bin bytes_at_${address} HEX)
endforeach()
if(NOT bytes_at_0x100000 STREQUAL bytes_at_0x7654c0)
  message(FATAL_ERROR "The runtime needs a relocation. It is copied to any address, "
                      "so no constant in it can hold an address.")
endif()

string(LENGTH ${bytes_at_0x100000} size)
math(EXPR size "${size} / 2")
string(APPEND limits "_Static_assert(${size} <= RUNTIME_MAX_SIZE, "
  "\"the runtime takes ${size} bytes, which is more than RUNTIME_MAX_SIZE\");\n")
file(WRITE ${OUTPUT}/limits.c "#include \"runtime/image.h\"\n${limits}")
run("The runtime is over its limits." ${COMPILER} ${flags} -fsyntax-only limits.c)

run("The runtime's symbols cannot be listed." ${NM} -g 0x100000.elf)
string(REGEX MATCHALL "[0-9a-f]+ . runtime_[a-z0-9_]+" symbols "${printed}")
foreach(symbol ${symbols})
  string(REGEX MATCH "([0-9a-f]+) . runtime_(.*)" symbol "${symbol}")
  math(EXPR offset "0x${CMAKE_MATCH_1} - 0x100000")
  string(APPEND offsets "const uint32_t runtime_at_${CMAKE_MATCH_2} = ${offset};\n")
endforeach()
string(REGEX REPLACE "(................................)" "\\1\n" bytes ${bytes_at_0x100000})
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT}/image.c "/* Written by build_image.cmake. */\n#include \"runtime/image.h\"\n\n"
  "${offsets}const uint32_t runtime_hit_stack = ${hit_stack};\n\n"
  "const uint8_t runtime_image[] = {\n${bytes}};\n")
