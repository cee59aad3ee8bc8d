/*
 * confine FILTER COMMAND...: runs the command under one seccomp filter.
 *
 *	docker		in the shape of Docker's: it fails privileged calls, clone3, and a clone
 *			that makes a namespace. As there, root installs it without no_new_privs, and
 *			drops CAP_SYS_ADMIN
 *	systemd		in the shape of SystemCallFilter=@system-service with
 *			MemoryDenyWriteExecute=yes: it kills for what is outside that set
 *	kill:CALL	kills for that call alone; trap:CALL and fail:CALL are alike
 */
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mman.h>

#include "target.h"

#define NAMESPACES (CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID)
#define FAIL(code) (SECCOMP_RET_ERRNO | (code))
#define KILL SECCOMP_RET_KILL_PROCESS
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))

static struct sock_filter program[256];
static unsigned short length;

/* The action is taken if the call's argument has all of these bits. */
static void rule_for_bits(uint32_t call, uint32_t argument, uint32_t bits, uint32_t action)
{
	const struct sock_filter steps[] = {
		LOAD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 (uint32_t)offsetof(struct seccomp_data, args) + 8 * argument),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
	};

	CHECK(length + COUNT_OF(steps) < COUNT_OF(program));
	memcpy(program + length, steps, sizeof(steps));
	length += COUNT_OF(steps);
}

static void rule(uint32_t call, uint32_t action)
{
	rule_for_bits(call, 0, 0, action);
}

static void forbid_privileged(uint32_t action)
{
	static const uint32_t calls[] = {
		SYS_bpf, SYS_chroot, SYS_mount, SYS_perf_event_open, SYS_pidfd_getfd, SYS_reboot};

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		rule(calls[i], action);
}

static void like_docker(void)
{
	static const uint32_t calls[] = {SYS_io_uring_setup, SYS_kcmp, SYS_setns, SYS_unshare,
					 SYS_userfaultfd};

	forbid_privileged(FAIL(EPERM));
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		rule(calls[i], FAIL(EPERM));
	for (uint32_t bit = 1; bit; bit <<= 1)
		if (bit & NAMESPACES)
			rule_for_bits(SYS_clone, 0, bit, FAIL(EPERM));
	rule(SYS_clone3, FAIL(ENOSYS));
	CHECK(prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN) == 0);
}

static void like_systemd(void)
{
	forbid_privileged(KILL);
	rule(SYS_mincore, KILL);
	rule(SYS_ptrace, KILL);
	rule_for_bits(SYS_mmap, 2, PROT_WRITE | PROT_EXEC, FAIL(EPERM));
	rule_for_bits(SYS_mprotect, 2, PROT_EXEC, FAIL(EPERM));
}

static void against_one(const char *text)
{
	static const struct {
		const char *name;
		uint32_t number;
	} calls[] = {
		{"clone", SYS_clone},
		{"gettid", SYS_gettid},
		{"memfd_create", SYS_memfd_create},
		{"getcpu", SYS_getcpu},
		{"reboot", SYS_reboot},
		{"tgkill", SYS_tgkill},
		{"rt_sigreturn", SYS_rt_sigreturn},
	};

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (strcmp(text + strlen("kill:"), calls[i].name) == 0)
			rule(calls[i].number, text[0] == 'k'   ? KILL
					      : text[0] == 't' ? SECCOMP_RET_TRAP
							       : FAIL(EPERM));
	CHECK(length);
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	if (strcmp(argv[1], "docker") == 0) {
		like_docker();
	} else {
		CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
		if (strcmp(argv[1], "systemd") == 0)
			like_systemd();
		else
			against_one(argv[1]);
	}
	program[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		      &(struct sock_fprog){length, program}) == 0);
	execvp(argv[2], argv + 2);
	return CHECK_FAILED;
}
