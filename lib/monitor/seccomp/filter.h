/* Reading seccomp filters, and running them as the kernel would. */
#pragma once

#include <linux/filter.h>

#include "monitor/process/address_space.h"

struct seccomp_filter {
	struct sock_filter *program; /* the caller frees it */
	size_t length;
};

/*
 * Reads one of a stopped thread's filters. That takes CAP_SYS_ADMIN, and no filter on ourselves.
 * Returns false and sets errno on failure, which is ENOENT past the last filter.
 */
bool seccomp_read_installed(pid_t tid, uint32_t index, struct seccomp_filter *out);

/* Reads the filter of a struct sock_fprog in the target's memory. */
bool seccomp_read_memory(const struct address_space *space, uint64_t runtime_address,
			 struct seccomp_filter *out);

bool seccomp_allows(const struct seccomp_filter *filter, const struct system_call *call,
		    uint64_t pc);

/* Whether a stopped thread has syscall user dispatch. The kernel shows this from Linux 6.4 on. */
bool seccomp_has_dispatch(pid_t tid);
