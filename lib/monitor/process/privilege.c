#include "monitor/process/privilege.h"

#include <elf.h>
#include <endian.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "monitor/ptrace/inject.h"
#include "monitor/ptrace/run.h"
#include "proc/program.h"
#include "proc/status.h"

/* Interpreters nest five deep at most, and each puts up to two words before the script's name. */
#define MOST_INTERPRETER_WORDS 10

/* The exec to repeat. */
struct exec {
	struct thread *thread;
	uint64_t stack; /* as the kernel left it: argc, argv and envp */
	const char *lost;
	uint64_t name; /* 0 if the program has to be found through /proc */
	uint64_t argv, envp;
};

/* ---- What was lost ---- */

static bool lacks_capabilities(const struct vfs_ns_cap_data *file, const struct status *status)
{
	uint64_t permitted = 0, inheritable = 0;

	for (size_t i = 0; i < ARRAY_SIZE(file->data); i++) {
		permitted |= (uint64_t)le32toh(file->data[i].permitted) << 32 * i;
		inheritable |= (uint64_t)le32toh(file->data[i].inheritable) << 32 * i;
	}
	return ((permitted & status->bounding) | (inheritable & status->inheritable)) &
	       ~status->permitted;
}

/* Sets *is_closed if the program cannot even be looked at. */
static const char *find_loss(pid_t pid, bool *is_closed)
{
	const mode_t set_gid = S_ISGID | S_IXGRP;
	struct vfs_ns_cap_data capabilities = {0};
	const char *lost = NULL;
	struct status status;
	struct statvfs mount;
	struct stat file;
	char program[64];

	snprintf(program, sizeof(program), "/proc/%d/exe", pid);

	int result = stat(program, &file);

	*is_closed = result < 0 && errno == EACCES;
	if (result < 0 ||
	    (getxattr(program, "security.capability", &capabilities, sizeof(capabilities)) <= 0 &&
	     !(file.st_mode & (S_ISUID | S_ISGID))) ||
	    status_read(pid, &status, NULL) < 0 || status.no_new_privileges)
		return NULL;
	if (file.st_mode & S_ISUID && status.uid[1] != file.st_uid)
		lost = "is set-uid";
	else if ((file.st_mode & set_gid) == set_gid && status.gid[1] != file.st_gid)
		lost = "is set-gid";
	else if (lacks_capabilities(&capabilities, &status))
		lost = "has file capabilities";
	return lost && statvfs(program, &mount) == 0 && mount.f_flag & ST_NOSUID ? NULL : lost;
}

const char *privilege_lost(pid_t pid)
{
	return find_loss(pid, &(bool){false});
}

/* The kernel hides a program that its user may not read, and closes the process's memory. */
static bool is_hidden(pid_t pid)
{
	struct status status;
	struct stat file;
	char program[64];

	snprintf(program, sizeof(program), "/proc/%d/exe", pid);
	return stat(program, &file) < 0 && errno == EACCES &&
	       status_read(pid, &status, NULL) == 0 && !status.no_new_privileges;
}

bool privilege_may_be_lost(pid_t pid)
{
	bool is_closed;

	return find_loss(pid, &is_closed) || (is_closed && is_hidden(pid));
}

/* ---- The exec's arguments ---- */

static bool read_text(const struct address_space *space, uint64_t runtime_address,
		      char text[PATH_MAX])
{
	ssize_t size = pread(space->proc.memory_fd, text, PATH_MAX, (off_t)runtime_address);

	return size > 0 && memchr(text, 0, (size_t)size);
}

static bool names_the_program(pid_t pid, const char *name)
{
	char path[PATH_MAX + 64];
	struct stat named, program;

	snprintf(path, sizeof(path), "/proc/%d/%s/%s", pid, name[0] == '/' ? "root" : "cwd", name);
	if (stat(path, &named) < 0)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return stat(path, &program) == 0 && named.st_dev == program.st_dev &&
	       named.st_ino == program.st_ino;
}

/* A script is run by its own name again, and the kernel then puts its interpreter's words back. */
static void drop_interpreter(struct exec *exec, const char *script, uint64_t argc)
{
	const struct address_space *space = exec->thread->space;
	char word[PATH_MAX];
	uint64_t pointer;

	for (uint64_t i = 1; i < MIN(argc, MOST_INTERPRETER_WORDS + 1); i++) {
		uint64_t place = exec->argv + i * sizeof(pointer);

		if (address_space_read(space, place, &pointer, sizeof(pointer)) &&
		    read_text(space, pointer, word) && strcmp(word, script) == 0) {
			exec->argv = place;
			return;
		}
	}
}

static int examine(void *context)
{
	struct exec *exec = context;
	struct address_space *space = exec->thread->space;
	pid_t pid = exec->thread->tid;
	char name[PATH_MAX];
	uint64_t argc;

	exec->lost = privilege_lost(pid);
	if (!exec->lost || address_space_open(space, pid) < 0 ||
	    maps_read_fd(&space->proc.maps, space->proc.maps_fd, NULL) < 0 ||
	    !address_space_read(space, exec->stack, &argc, sizeof(argc)))
		return -ENOEXEC;
	exec->argv = exec->stack + sizeof(argc);
	exec->envp = exec->argv + (argc + 1) * sizeof(argc);
	exec->name = program_auxiliary(pid, AT_EXECFN);
	/* The exec may have closed the descriptor that such a name stands for. */
	if (!read_text(space, exec->name, name) || strncmp(name, "/dev/fd/", 8) == 0 ||
	    strncmp(name, "/proc/", 6) == 0)
		exec->name = 0;
	else if (!names_the_program(pid, name))
		drop_interpreter(exec, name, argc);
	return 0;
}

/* ---- Repeating it ---- */

/*
 * While the process's memory is closed, we know of no instruction that enters the kernel until the
 * thread comes to one. That first call is put off, so the program has still done nothing.
 */
static int examine_hidden(struct exec *exec)
{
	struct thread *thread = exec->thread;
	struct system_call first;

	if (!thread_park(thread))
		return -ESRCH;
	if (!thread_run_to(thread, SKIP_NEXT_CALL, false) || !thread_registers(thread)) {
		thread_stop_again(thread);
		return -ESRCH;
	}
	registers_system_call(&thread->registers, &first);
	if (!thread_park(thread))
		return -ESRCH;

	uint64_t instruction = registers_call_address(&thread->registers);
	int result = inject_while_dumpable(thread->space, examine, exec);

	call_stub_enter(thread_edit_registers(thread), instruction, &first);
	return result;
}

const char *privilege_repeat_exec(struct thread *thread)
{
	static const char own_program[] = "/proc/self/exe";
	struct injection injection = {.space = thread->space};

	if (!thread_registers(thread))
		return NULL;

	struct exec exec = {.thread = thread, .stack = registers_sp(&thread->registers)};

	if (is_hidden(thread->tid) ? examine_hidden(&exec) < 0
				   : examine(&exec) < 0 || !thread_park(thread))
		return NULL;
	if (!exec.name)
		exec.name = inject_text(&injection, own_program, NULL);

	struct system_call call = {SYS_execve, {exec.name, exec.argv, exec.envp}, 0};

	return inject_at_detach(&injection, &call) ? exec.lost : NULL;
}
