#include "monitor/seccomp.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "process/status.h"

#define GET_DISPATCH_CONFIGURATION 0x4211

static bool read_filter(struct seccomp_policy *policy, pid_t tid, uint32_t index)
{
	long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, as_pointer(index), NULL);
	AUTO_FREE struct sock_filter *program =
		length > 0 ? calloc((size_t)length, sizeof(*program)) : NULL;

	if (!program ||
	    ptrace(PTRACE_SECCOMP_GET_FILTER, tid, as_pointer(index), program) != length ||
	    !vec_reserve(&policy->filters, 1))
		return false;
	policy->filters.items[policy->filters.count++] =
		(struct seccomp_filter){take_pointer(program), (size_t)length};
	return true;
}

static bool is_in_our_container(pid_t tid)
{
	struct stat ours, theirs;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", tid);
	return stat("/proc/self/ns/mnt", &ours) == 0 && stat(path, &theirs) == 0 &&
	       ours.st_ino == theirs.st_ino;
}

/* The kernel shows this from Linux 6.4 on. The thread can switch it at any time by a store. */
static bool has_dispatch(pid_t tid)
{
	struct {
		uint64_t mode;
		uint64_t unused[3];
	} configuration = {0};

	ptrace((enum __ptrace_request)GET_DISPATCH_CONFIGURATION, tid, sizeof(configuration),
	       &configuration);
	return configuration.mode != 0;
}

/* Returns whether those were all. */
static bool read_filters(struct seccomp_policy *policy, pid_t tid, uint32_t own_filters)
{
	struct status status;

	if (status_read(tid, &status, NULL) < 0 || status.seccomp_mode == SECCOMP_MODE_STRICT)
		return false;
	/* As many as ours are taken for the container's, which let the monitor do the same things.
	 */
	if (status.seccomp_mode == SECCOMP_MODE_DISABLED ||
	    (own_filters && status.seccomp_filters == own_filters && is_in_our_container(tid)))
		return true;
	while (read_filter(policy, tid, (uint32_t)policy->filters.count))
		continue;
	return errno == ENOENT && policy->filters.count;
}

int seccomp_read(struct seccomp_policy *policy, pid_t tid, uint32_t own_filters, struct error *err)
{
	*policy = (struct seccomp_policy){0};
	if (has_dispatch(tid))
		return fail(err, EPERM,
			    "the process turns system calls into signals, as Wine does");
	shortage_watch();
	if (read_filters(policy, tid, own_filters))
		return 0;

	int result = shortage_check("cannot check the process for a seccomp filter", err);

	if (result < 0)
		return result;
	return fail(err, EPERM,
		    "the process has a seccomp filter, which takes CAP_SYS_ADMIN to check");
}

static uint32_t arithmetic(uint16_t operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return b ? a / b : 0;
	case BPF_OR:
		return a | b;
	case BPF_AND:
		return a & b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << (b & 31);
	case BPF_RSH:
		return a >> (b & 31);
	default:
		return -a;
	}
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t a, uint32_t b)
{
	switch (BPF_OP(step->code)) {
	case BPF_JA:
		return step->k;
	case BPF_JEQ:
		return a == b ? step->jt : step->jf;
	case BPF_JGT:
		return a > b ? step->jt : step->jf;
	case BPF_JGE:
		return a >= b ? step->jt : step->jf;
	default:
		return a & b ? step->jt : step->jf;
	}
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *data,
		     const uint32_t *memory)
{
	uint32_t value = step->k;

	if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof(*data) - sizeof(value))
		memcpy(&value, (const uint8_t *)data + step->k, sizeof(value));
	else if (BPF_MODE(step->code) == BPF_MEM)
		value = memory[step->k % BPF_MEMWORDS];
	else if (BPF_MODE(step->code) == BPF_LEN)
		value = sizeof(*data);
	return value;
}

/* The kernel has checked the program, and its jumps only go forward. */
static uint32_t run(const struct seccomp_filter *filter, const struct seccomp_data *data)
{
	uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};

	for (size_t at = 0; at < filter->length; at++) {
		const struct sock_filter *step = &filter->program[at];
		uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;

		switch (BPF_CLASS(step->code)) {
		case BPF_LD:
			a = load(step, data, memory);
			break;
		case BPF_LDX:
			x = load(step, data, memory);
			break;
		case BPF_ST:
		case BPF_STX:
			memory[step->k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? a : x;
			break;
		case BPF_ALU:
			a = arithmetic(BPF_OP(step->code), a, operand);
			break;
		case BPF_JMP:
			at += jump_distance(step, a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step->code) == BPF_A ? a : step->k;
		default:
			a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
		}
	}
	return SECCOMP_RET_KILL_PROCESS;
}

bool seccomp_allows(const struct seccomp_policy *policy, const struct system_call *call,
		    uint64_t pc)
{
	struct seccomp_data data = {(int)call->number, cpu_audit_arch(), pc, {0}};

	memcpy(data.args, call->arguments, sizeof(data.args));
	vec_each(filter, &policy->filters) {
		uint32_t action = run(filter, &data) & SECCOMP_RET_ACTION_FULL;

		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
			return false;
	}
	return true;
}

void seccomp_free(struct seccomp_policy *policy)
{
	vec_each(filter, &policy->filters)
		free(filter->program);
	vec_free(&policy->filters);
}
