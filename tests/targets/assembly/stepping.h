/* What the programs that single-step a command share. */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "../target.h"
#include "machine.h"

/* Returns once it has stopped before its first instruction. */
static inline pid_t start_stopped(char **argv)
{
	pid_t pid = fork();

	if (pid == 0) {
		CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		CHECK(execv(argv[0], argv) == 0);
	}
	CHECK(waitpid(pid, NULL, 0) == pid);
	return pid;
}

/* `request` is PTRACE_GETREGSET or PTRACE_SETREGSET. */
static inline void move_registers(enum __ptrace_request request, pid_t pid,
				  struct user_regs_struct *registers)
{
	struct iovec all = {registers, sizeof(*registers)};

	CHECK(ptrace(request, pid, NT_PRSTATUS, &all) == 0);
}

static inline int open_proc(pid_t pid, const char *name, int flags)
{
	char path[PATH_MAX];

	CHECK(snprintf(path, sizeof(path), "/proc/%d/%s", pid, name) > 0);
	return open(path, flags | O_CLOEXEC);
}

static inline uint64_t auxiliary_value(pid_t pid, uint64_t type)
{
	int file = open_proc(pid, "auxv", O_RDONLY);
	Elf64_auxv_t entry;

	do
		CHECK(read(file, &entry, sizeof(entry)) == sizeof(entry));
	while (entry.a_type != type);
	close(file);
	return entry.a_un.a_val;
}
