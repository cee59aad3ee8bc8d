/*
 * The bytes that go over a target's code. The kernel cleans the caches after each write through
 * /proc/PID/mem, and a stopped thread fetches anew when it resumes.
 */
#include <signal.h>

#include "arch/aarch64/machine.h"

const struct patch_sizes *patch_sizes(void)
{
	static const struct patch_sizes sizes = {
		.breakpoint = WORD_SIZE,
		.jump = WORD_SIZE,
		.jump_reach = (UINT64_C(1) << 27) - 4096,
		.jump_fits_all = true,
	};

	return &sizes;
}

static struct emitter over(uint8_t out[PATCH_MAX], uint64_t runtime_address)
{
	return (struct emitter){out, 0, PATCH_MAX, runtime_address, false};
}

void patch_breakpoint(uint8_t out[PATCH_MAX])
{
	struct emitter e = over(out, 0);

	emit_u32(&e, OP_BRK);
}

void patch_jump(uint8_t out[PATCH_MAX], uint64_t from, uint64_t to)
{
	struct emitter e = over(out, from);

	emit_jump(&e, to);
}

bool patch_hop(uint8_t out[PATCH_MAX], uint64_t from, uint64_t to)
{
	patch_jump(out, from, to);
	return false;
}

uint64_t patch_target(const uint8_t code[PATCH_MAX], uint64_t from)
{
	uint32_t word = read_word(code);

	return is_b_or_bl(word) && !is_bl(word) ? relative_address(word, from) : 0;
}

void patch_open_gate(uint8_t out[PATCH_MAX])
{
	struct emitter e = over(out, 0);

	emit_u32(&e, OP_NOP);
}

size_t patch_room_at_marker(const uint8_t *code, size_t size)
{
	return size >= WORD_SIZE && read_word(code) == OP_NOP ? WORD_SIZE : 0;
}

/* Its first no-op is room enough, as at any marker. */
size_t patch_room_at_stub(const uint8_t *code, size_t size)
{
	return patch_room_at_marker(code, size);
}

bool trap_is_breakpoint(int si_code)
{
	return si_code == TRAP_BRKPT;
}
