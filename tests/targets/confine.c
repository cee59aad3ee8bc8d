/*
 * confine FILTER COMMAND...: runs the command under one seccomp filter, made by libseccomp.
 *
 *	docker		in the shape of Docker's: it fails what it does not list, and clone3. As
 *			there, root installs it without no_new_privs, and then drops CAP_SYS_ADMIN
 *	systemd		in the shape of SystemCallFilter=@system-service with
 *			MemoryDenyWriteExecute=yes: it kills for what it does not list
 *	kill:CALL	kills for that call alone; trap:CALL and fail:CALL are alike
 */
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>

#include "target.h"

#define MOST_CALLS 470
#define NAMESPACES                                                                     \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
	 CLONE_NEWPID | CLONE_NEWNET)

#define PRIVILEGED                                                                                 \
	" acct add_key bpf chroot clock_adjtime clock_settime delete_module finit_module fsconfig" \
	" fsmount fsopen init_module ioperm iopl kexec_load mount move_mount open_by_handle_at"    \
	" open_tree perf_event_open pivot_root quotactl reboot setdomainname sethostname"          \
	" settimeofday swapoff swapon syslog umount2 vhangup "

static void allow_all_but(scmp_filter_ctx filter, const char *unlisted)
{
	for (int call = 0; call < MOST_CALLS; call++) {
		char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call), word[64];

		snprintf(word, sizeof(word), " %s ", name ? name : "");
		if (name && !strstr(unlisted, word))
			CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0) == 0);
		free(name);
	}
}

static scmp_filter_ctx like_docker(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	allow_all_but(filter,
		      PRIVILEGED "clone clone3 io_uring_setup kcmp keyctl pidfd_getfd setns "
				 "unshare userfaultfd ");
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
			       SCMP_A0(SCMP_CMP_MASKED_EQ, NAMESPACES, 0)) == 0);
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0);
	CHECK(seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0) == 0);
	CHECK(prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN) == 0);
	return filter;
}

static scmp_filter_ctx like_systemd(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);

	allow_all_but(filter, PRIVILEGED "mincore mmap mprotect pidfd_getfd ptrace ");
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
			       SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_WRITE, 0)) == 0);
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
			       SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) == 0);
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1,
			       SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) == 0);
	return filter;
}

static scmp_filter_ctx against_one(const char *text)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	uint32_t action = text[0] == 'k'   ? SCMP_ACT_KILL_PROCESS
			  : text[0] == 't' ? SCMP_ACT_TRAP
					   : SCMP_ACT_ERRNO(EPERM);

	CHECK(seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(strchr(text, ':') + 1),
			       0) == 0);
	return filter;
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	CHECK(seccomp_load(strcmp(argv[1], "docker") == 0    ? like_docker()
			   : strcmp(argv[1], "systemd") == 0 ? like_systemd()
							     : against_one(argv[1])) == 0);
	execvp(argv[2], argv + 2);
	return CHECK_FAILED;
}
