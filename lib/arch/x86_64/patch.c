/* The bytes that go over a target's code. */
#include <signal.h>

#include "arch/x86_64/machine.h"

#define JUMP_SHORT 0xeb
#define JUMP_NEAR 0xe9

const struct patch_sizes *patch_sizes(void)
{
	static const struct patch_sizes sizes = {
		.breakpoint = 1,
		.jump = 5,
		.hop = 2,
		.trap_skip = 1,
		.hop_reach = 130,
		.jump_reach = (UINT64_C(1) << 31) - 4096,
	};

	return &sizes;
}

void patch_breakpoint(uint8_t out[PATCH_MAX])
{
	out[0] = 0xcc;
}

void patch_jump(uint8_t out[PATCH_MAX], uint64_t from, uint64_t to)
{
	uint32_t distance = (uint32_t)(to - (from + 5));

	out[0] = JUMP_NEAR;
	memcpy(out + 1, &distance, sizeof(distance));
}

bool patch_hop(uint8_t out[PATCH_MAX], uint64_t from, uint64_t to)
{
	int64_t distance = (int64_t)(to - (from + 2));

	out[0] = JUMP_SHORT;
	out[1] = (uint8_t)distance;
	return distance == (int8_t)distance;
}

uint64_t patch_target(const uint8_t code[PATCH_MAX], uint64_t from)
{
	if (code[0] == JUMP_SHORT)
		return from + 2 + (uint64_t)(int8_t)code[1];
	return code[0] == JUMP_NEAR ? from + 5 + (uint64_t)read_i32(code + 1) : 0;
}

void patch_open_gate(uint8_t out[PATCH_MAX])
{
	static const uint8_t five_byte_nop[] = {0x0f, 0x1f, 0x44, 0x00, 0x00};

	memcpy(out, five_byte_nop, sizeof(five_byte_nop));
}

/*
 * The signature after the nops is required too. Two nops alone prove nothing: a compiler may put a
 * label, and then padding, after a nop.
 */
size_t patch_room_at_marker(const uint8_t *code, size_t size)
{
	static const uint8_t room[] = {0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0};
	static const uint8_t signature[] = {0x0f, 0x1f, 0x40, 0x53};
	bool matches = size >= sizeof(room) + sizeof(signature) &&
		       memcmp(code, room, sizeof(room)) == 0 &&
		       memcmp(code + sizeof(room), signature, sizeof(signature)) == 0;

	return matches ? sizeof(room) : 0;
}

size_t patch_room_at_stub(const uint8_t *code, size_t size)
{
	static const uint8_t stub[] = {0x90, 0x90, 0x90, 0x90, 0xc3};

	return size >= sizeof(stub) && memcmp(code, stub, sizeof(stub)) == 0 ? sizeof(stub) : 0;
}

bool trap_is_breakpoint(int si_code)
{
	return si_code == SI_KERNEL;
}
