/* Whether a thread's seccomp filters would let it make a system call of ours. */
#pragma once

#include <linux/filter.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "base/vec.h"

struct seccomp_filter {
	struct sock_filter *program;
	size_t length;
};

struct seccomp_policy {
	VEC(struct seccomp_filter) filters;
};

/*
 * The thread is stopped. `own_filters` is how many the monitor has. Fails if any call might kill
 * it: it has filters that we cannot read, or syscall user dispatch. Free the policy either way.
 */
int seccomp_read(struct seccomp_policy *policy, pid_t tid, uint32_t own_filters, struct error *err);
bool seccomp_allows(const struct seccomp_policy *policy, const struct system_call *call,
		    uint64_t pc);
void seccomp_free(struct seccomp_policy *policy);
