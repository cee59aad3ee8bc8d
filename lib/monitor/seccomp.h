/* Whether a thread's seccomp filters would let it make a system call of ours. */
#pragma once

#include <linux/filter.h>

#include "arch/cpu.h"
#include "base/vec.h"

struct seccomp_filter {
	struct sock_filter *program;
	size_t length;
};

struct seccomp_policy {
	VEC(struct seccomp_filter) filters;
	bool unknown; /* it has filters that we cannot read, so any call might kill it */
};

/* The thread is stopped. `own_filters` is how many the monitor has. */
void seccomp_read(struct seccomp_policy *policy, pid_t tid, uint32_t own_filters);
bool seccomp_allows(const struct seccomp_policy *policy, const struct system_call *call,
		    uint64_t pc);
void seccomp_free(struct seccomp_policy *policy);
