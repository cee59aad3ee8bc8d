# A script that writes OUTPUT, the C file of lib/ipc/build_id.h. The id is a hash of MACHINE and of
# the names and contents of the files that LIST names under ROOT, so the same sources give the same
# id wherever and whenever they are built.
file(STRINGS ${LIST} names)
list(SORT names)
set(summary "${MACHINE}\n")
foreach(name ${names})
  file(SHA1 ${ROOT}/${name} hash)
  string(APPEND summary "${hash} ${name}\n")
endforeach()
string(SHA1 id "${summary}")
file(WRITE ${OUTPUT}
  "#include \"ipc/build_id.h\"\n\nconst char library_build_id[BUILD_ID_LENGTH + 1] = \"${id}\";\n")
