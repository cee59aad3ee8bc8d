#include "monitor/seccomp/filter_origin.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/constants.h"

/* How far a constant is followed on its way to the kernel, through stubs and wrappers. */
#define MOST_INSTRUCTIONS 96
#define MOST_CALLS 3

/* The arguments of one call are loaded within this many bytes of each other. */
#define ARGUMENT_SPREAD 32

/* Where a branch leads. A PLT stub's goes by the pointer that it has read last, at `slot`. */
static uint64_t destination(const struct address_space *space, const struct instruction *branch,
			    uint64_t slot)
{
	uint64_t target = branch->target;

	if (!target && slot && !address_space_read(space, slot, &target, sizeof(target)))
		return 0;
	return target;
}

/* Whether the code from there on soon enters the kernel, with `number` loaded on the way. */
static bool makes_call(const struct address_space *space, uint64_t runtime_address, uint16_t number,
		       bool has_number)
{
	struct address_halves halves = {0};
	uint64_t at = runtime_address, slot = 0, returns[MOST_CALLS];
	size_t depth = 0;

	for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
		uint8_t code[INSTRUCTION_MAX];
		struct instruction step;

		if (!at || !address_space_read(space, at, code, sizeof(code)) ||
		    !decode(space->monitor->registry.decoder, code, sizeof(code), at, &step))
			return false;
		decode_in_sequence(&halves, &step);
		has_number |= code_find_constant(step.bytes, step.length, number) != NULL;
		slot = step.near ? step.near : slot;
		at += step.length;
		switch (step.kind) {
		case INSTRUCTION_SYSTEM_CALL:
			return has_number;
		case INSTRUCTION_CALL:
		case INSTRUCTION_CALL_INDIRECT:
			if (depth == MOST_CALLS)
				break;
			returns[depth++] = at;
			at = destination(space, &step, slot);
			break;
		case INSTRUCTION_JUMP:
		case INSTRUCTION_JUMP_INDIRECT:
			at = destination(space, &step, slot);
			break;
		case INSTRUCTION_RETURN:
			/* Back in the first function, the constant has been used up. */
			at = depth > 1 ? returns[--depth] : 0;
			break;
		default:
			break;
		}
	}
	return false;
}

static bool passes_to_kernel(const struct address_space *space, const struct module *module,
			     const struct segment *segment, uint16_t constant, uint16_t number)
{
	const uint8_t *code = segment->bytes;
	uint64_t start = module->load_bias + segment->link_address;

	/* A breakpoint is as long as the shortest instruction. */
	for (size_t at = 0; at < segment->file_size; at += patch_sizes()->breakpoint) {
		const uint8_t *load =
			code_find_constant(code + at, segment->file_size - at, constant);

		if (!load)
			break;
		at = (size_t)(load - code);

		size_t before = MIN(at, ARGUMENT_SPREAD);

		if (makes_call(space, start + at, number,
			       code_find_constant(load - before, before, number)))
			return true;
	}
	return false;
}

static bool has_bytes(const struct segment *segment, const void *bytes, size_t size)
{
	return memmem(segment->bytes, segment->file_size, bytes, size);
}

/* The C library only passes on what others ask of it. Through libffi a script can ask anything. */
static bool may_install(const struct address_space *space, const struct module *module)
{
	static const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	const struct object *object = module->file ? module->file->object : NULL;
	size_t count;

	if (!object || object_is_named(object, "libseccomp.") || object_is_named(object, "libffi."))
		return true;
	if (object_is_named(object, "libc.") || object_is_named(object, "ld-"))
		return false;

	const struct segment *segments = object_segments(object, &count);

	for (const struct segment *segment = segments; segment < segments + count; segment++) {
		if (!segment->file_size)
			continue;
		if (has_bytes(segment, &allow, sizeof(allow)) ||
		    has_bytes(segment, "seccomp", strlen("seccomp")))
			return true;
		if (segment->executable &&
		    (passes_to_kernel(space, module, segment, PR_SET_SECCOMP, SYS_prctl) ||
		     passes_to_kernel(space, module, segment, SYS_seccomp, SYS_seccomp)))
			return true;
	}
	return false;
}

bool filter_may_be_own(const struct address_space *space, const struct status *status)
{
	/* Installing a filter takes no_new_privs or CAP_SYS_ADMIN, and a container has neither. */
	if (!status->no_new_privileges &&
	    !((status->bounding | status->permitted) >> CAP_SYS_ADMIN & 1))
		return false;
	vec_each(module, &space->modules)
		if (may_install(space, module))
			return true;
	return !space->modules.count || space->loader.has_ignored; /* we may not know them all */
}
