#include "monitor/seccomp/filter.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>

#define GET_DISPATCH_CONFIGURATION 0x4211

bool seccomp_read_installed(pid_t tid, uint32_t index, struct seccomp_filter *out)
{
	long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, as_pointer(index), NULL);
	AUTO_FREE struct sock_filter *program =
		length > 0 ? calloc((size_t)length, sizeof(*program)) : NULL;

	if (!program ||
	    ptrace(PTRACE_SECCOMP_GET_FILTER, tid, as_pointer(index), program) != length)
		return false;
	*out = (struct seccomp_filter){take_pointer(program), (size_t)length};
	return true;
}

bool seccomp_read_memory(const struct address_space *space, uint64_t runtime_address,
			 struct seccomp_filter *out)
{
	struct sock_fprog header;

	if (!address_space_read(space, runtime_address, &header, sizeof(header)) || !header.len ||
	    header.len > BPF_MAXINSNS)
		return false;

	AUTO_FREE struct sock_filter *program = calloc(header.len, sizeof(*program));

	if (!program || !address_space_read(space, (uintptr_t)header.filter, program,
					    header.len * sizeof(*program)))
		return false;
	*out = (struct seccomp_filter){take_pointer(program), header.len};
	return true;
}

bool seccomp_has_dispatch(pid_t tid)
{
	struct {
		uint64_t mode;
		uint64_t unused[3];
	} configuration = {0};

	ptrace((enum __ptrace_request)GET_DISPATCH_CONFIGURATION, tid, sizeof(configuration),
	       &configuration);
	return configuration.mode != 0;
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

/* Jumps only go forward, so this ends even for a program that the kernel would reject. */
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

bool seccomp_allows(const struct seccomp_filter *filter, const struct system_call *call,
		    uint64_t pc)
{
	struct seccomp_data data = {(int)call->number, cpu_audit_arch(), pc, {0}};

	memcpy(data.args, call->arguments, sizeof(data.args));

	uint32_t action = run(filter, &data) & SECCOMP_RET_ACTION_FULL;

	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}
