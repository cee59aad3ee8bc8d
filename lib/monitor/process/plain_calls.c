#include "monitor/process/plain_calls.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/signal/timed_waits.h"

/* These are plain whatever their arguments are, and so is each wait of timed_waits.c. */
static const int16_t plain[] = {
	/* Files */
	SYS_openat, SYS_close, SYS_pread64, SYS_pwrite64, SYS_lseek, SYS_fstat, SYS_newfstatat,
	SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_readlinkat, SYS_getdents64,
	SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_fcntl, SYS_ioctl, SYS_dup, SYS_dup3,
	SYS_fadvise64, SYS_copy_file_range, SYS_ftruncate, SYS_fsync, SYS_mkdirat, SYS_unlinkat,
	SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_fchmod, SYS_fchmodat,
	SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_umask, SYS_getcwd, SYS_chdir, SYS_fchdir,
	SYS_socket,
#ifdef SYS_open
	SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_dup2, SYS_mkdir, SYS_rmdir,
	SYS_unlink, SYS_rename, SYS_link, SYS_symlink, SYS_chmod, SYS_getpgrp,
#endif
	/* Questions */
	SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
	SYS_getgroups, SYS_uname, SYS_sysinfo, SYS_getrandom, SYS_sched_getaffinity,
	SYS_clock_gettime,
	/* The process itself */
	SYS_brk, SYS_munmap, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_rt_sigaction,
	SYS_rt_sigprocmask, SYS_sigaltstack, SYS_execve, SYS_exit, SYS_exit_group};

bool call_is_plain(const struct system_call *call)
{
	switch (call->number) {
	case SYS_mmap:
		return !(call->arguments[2] & PROT_EXEC) && !(call->arguments[3] & MAP_FIXED);
	case SYS_mprotect:
		return !(call->arguments[2] & (PROT_EXEC | PROT_WRITE));
	case SYS_prlimit64:
		return !call->arguments[2];
	default:
		for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
			if (plain[i] == call->number)
				return true;
		return wait_kind_of(call->number);
	}
}

bool call_makes_room_for_code(const struct system_call *call)
{
	return call->number == SYS_mmap && call->arguments[2] & PROT_WRITE;
}
