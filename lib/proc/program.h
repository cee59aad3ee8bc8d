/* The program that a process runs. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/error.h"

/* Gives the program's path, or else the name that it was run by, or "". */
void program_path(pid_t pid, char *path, size_t size);

bool program_identify(pid_t pid, struct stat *out);

/* Fails if the thread runs Valgrind, or a program of another architecture. The error has `name`. */
int program_check(pid_t tid, const char *name, struct error *err);

/* The value of an AT_ entry of the auxiliary vector, or 0. */
uint64_t program_auxiliary(pid_t tid, uint64_t type);
