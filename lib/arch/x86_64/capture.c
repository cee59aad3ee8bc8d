/* Generating captures, and taking a thread out of one. frame.h has the conventions. */
#include "arch/capture.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "arch/x86_64/builder.h"

/* Where each state begins. The cold paths lie after the final jump, and come before the commit. */
enum mark {
	MARK_FRAME,	/* the stack pointer has moved */
	MARK_SAVED,	/* the registers are in the frame */
	MARK_FLAGS,	/* and so are the flags */
	MARK_COMMITTED, /* the hit is recorded, or is not wanted */
	MARK_RESTORED,	/* the final jump: all is as it was */
	MARK_DROPPED,	/* the one cold instruction that comes after a commit */
};

/* No field needs more code than this, nor does the rest of a capture. */
#define CODE_PER_FIELD ((size_t)4096)

const uint8_t *resident_code(size_t *size)
{
	*size = offset_of_routine(resident_end);
	return resident_start;
}

const int64_t *resident_system_calls(size_t *count)
{
	static const int64_t calls[] = {SYS_gettid, SYS_getpid,		SYS_tgkill,
					SYS_futex,  SYS_rt_sigprocmask, SYS_clock_gettime};

	*count = ARRAY_SIZE(calls);
	return calls;
}

bool capture_sees_thread_pointer(void)
{
	return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

static bool can_fetch(const struct fetch *fetch)
{
	return (fetch->base <= DWARF_XMM15 || fetch->base == FETCH_NO_REGISTER) &&
	       (fetch->index <= DWARF_XMM15 || fetch->index == FETCH_NO_REGISTER) &&
	       (!fetch->add_thread_pointer || capture_sees_thread_pointer());
}

bool capture_can_fetch(const struct plan *plan)
{
	for (size_t i = 0; i < plan->field_count; i++) {
		const struct field *field = &plan->fields[i];

		if (!field->unavailable && !field->is_own &&
		    (!can_fetch(&field->value) ||
		     (field->has_length && !can_fetch(&field->length))))
			return false;
	}
	return true;
}

void emit_routine(struct builder *b, const uint8_t *routine)
{
	emit_lea_address(&b->e, R9, emit_here(&b->e));

	size_t back = emit_forward(&b->e);

	emit_jump(&b->e, b->request->resident + offset_of_routine(routine));
	emit_land(&b->e, back);
}

/* ---- The path of a hit ---- */

static void emit_time(struct builder *b)
{
	struct emitter *e = &b->e;

	if (b->request->use_counter) {
		emit_rdtsc(e);
		emit_shift(e, SHIFT_LEFT, RDX, 32);
		emit_alu(e, ALU_OR, RAX, in_reg(RDX));
	} else {
		emit_constant(e, RAX, SYS_clock_gettime);
		emit_constant(e, RDI, CLOCK_MONOTONIC);
		emit_lea(e, RSI, in_frame(FRAME_SCRATCH));
		emit_syscall(e);
		emit_load(e, RAX, in_frame(FRAME_SCRATCH));
		emit_constant(e, RCX, NS_PER_SECOND);
		emit_multiply(e, RAX, RCX);
		emit_alu(e, ALU_ADD, RAX, in_frame(FRAME_SCRATCH + 8));
	}
	emit_store(e, in_frame(FRAME_TICKS), RAX);
}

/* Jumps out of the main path, for the code after it to land. */
struct exits {
	size_t inert[4];
	size_t no_ring;
	size_t no_room;
	uint64_t reserved; /* where the cold path comes back to */
	uint64_t needed;
	bool filtered;
};

static void emit_enter(struct builder *b, struct capture_map *map, struct exits *exits)
{
	struct emitter *e = &b->e;

	emit_lea(e, RSP, at(RSP, -FRAME_SIZE));
	map->marks[MARK_FRAME] = (uint32_t)e->size;
	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
		emit_store(e, in_frame(FRAME_SAVED + 8 * i), saved_regs[i]);
	map->marks[MARK_SAVED] = (uint32_t)e->size;
	emit_flags_to_ax(e);
	emit_store(e, in_frame(FRAME_FLAGS), RAX);
	map->marks[MARK_FLAGS] = (uint32_t)e->size;

	emit_constant(e, RDI, b->request->link);
	emit_load(e, RDI, at(RDI, 0));
	emit_alu_constant(e, ALU_CMP, in_reg(RDI), 0);
	exits->inert[0] = emit_jump_ahead_if(e, IF_EQUAL);
	emit_compare_u32(e, at(RDI, REGION_ALIVE), b->request->monitor_pid);
	exits->inert[1] = emit_jump_ahead_if(e, IF_NOT_EQUAL);
}

static bool is_filtered(const struct capture_request *request, size_t probe)
{
	return probe < FILTERED_PROBES && request->probes[probe].filter;
}

static void emit_filters(struct builder *b, struct exits *exits)
{
	const struct capture_request *request = b->request;

	for (size_t i = 0; i < request->probe_count; i++)
		exits->filtered |= is_filtered(request, i);
	if (!exits->filtered)
		return;
	emit_store_constant(&b->e, in_frame(FRAME_DROPPED), 0);
	emit_store_constant(&b->e, in_frame(FRAME_WANTED), (int32_t)request->probe_count);
	for (unsigned int i = 0; i < request->probe_count; i++)
		if (is_filtered(request, i))
			emit_filter(b, &request->probes[i], i);
	emit_alu_constant(&b->e, ALU_CMP, in_frame(FRAME_WANTED), 0);
	exits->inert[3] = emit_jump_ahead_if(&b->e, IF_EQUAL);
}

static void emit_records(struct builder *b)
{
	for (unsigned int i = 0; i < b->request->probe_count; i++) {
		size_t dropped = 0;

		if (is_filtered(b->request, i)) {
			emit_test_bit(&b->e, in_frame(FRAME_DROPPED), i);
			dropped = emit_jump_ahead_if(&b->e, IF_BELOW);
		}
		emit_record(b, &b->request->probes[i]);
		if (dropped)
			emit_land(&b->e, dropped);
	}
}

/* Leaves the ring in %r10 and the place for the records in %r8. */
static void emit_reserve(struct builder *b, struct exits *exits)
{
	struct emitter *e = &b->e;

	if (capture_sees_thread_pointer())
		emit_read_fs_base(e, R11);
	else
		emit_constant(e, R11, 0);
	emit_not(e, R11);
	emit_constant(e, RAX, KEY_MULTIPLIER);
	emit_multiply(e, RAX, R11);
	emit_shift(e, SHIFT_RIGHT, RAX, 64 - REGION_INDEX_BITS);
	emit_load_sized(e, RAX, at_index(RDI, RAX, 1, REGION_INDEX), 2, false);
	emit_alu_constant(e, ALU_AND, in_reg(RAX), REGION_MAX_RINGS - 1);
	emit_shift(e, SHIFT_LEFT, RAX, RING_SHIFT);
	emit_lea(e, R10, at_index(RDI, RAX, 0, REGION_RINGS));
	emit_alu(e, ALU_CMP, R11, at(R10, RING_KEY));
	exits->no_ring = emit_jump_ahead_if(e, IF_NOT_EQUAL);

	emit_load(e, R8, at(R10, RING_HEAD));
	emit_lea(e, RAX, at(R8, (int32_t)exits->needed));
	emit_alu(e, ALU_CMP, RAX, at(R10, RING_LIMIT));
	exits->no_room = emit_jump_ahead_if(e, IF_ABOVE);

	/* Whatever the target has done to the ring, the writes stay inside the region. */
	exits->reserved = emit_here(e);
	emit_alu(e, ALU_ADD, R8, at(R10, RING_BIAS));
	emit_constant(e, RAX, b->request->region_size - exits->needed);
	emit_alu(e, ALU_CMP, R8, in_reg(RAX));
	exits->inert[2] = emit_jump_ahead_if(e, IF_ABOVE);
	emit_alu(e, ALU_ADD, R8, in_reg(RDI));
	emit_store(e, in_frame(FRAME_FIRST), R8);
}

static void emit_leave(struct builder *b, struct capture_map *map, const struct exits *exits)
{
	struct emitter *e = &b->e;

	map->marks[MARK_COMMITTED] = (uint32_t)e->size;
	for (size_t i = 0; i < ARRAY_SIZE(exits->inert); i++)
		if (exits->inert[i])
			emit_land(e, exits->inert[i]);
	emit_load(e, RAX, in_frame(FRAME_FLAGS));
	emit_flags_from_ax(e);
	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
		emit_load(e, saved_regs[i], in_frame(FRAME_SAVED + 8 * i));
	emit_lea(e, RSP, at(RSP, FRAME_SIZE));
	map->marks[MARK_RESTORED] = (uint32_t)e->size;
	emit_jump(e, b->request->resume);
}

static void emit_cold_paths(struct builder *b, struct capture_map *map, const struct exits *exits)
{
	struct emitter *e = &b->e;

	emit_land(e, exits->no_ring);
	emit_land(e, exits->no_room);
	emit_store(e, in_frame(FRAME_REGION), RDI);
	emit_constant(e, RAX, b->request->region_size);
	emit_store(e, in_frame(FRAME_FIRST), RAX);
	emit_store_constant(e, in_frame(FRAME_RECORD), (int32_t)exits->needed);
	emit_store(e, in_frame(FRAME_TICKS), R11);
	emit_lea_address(e, R9, emit_here(e));

	size_t back = emit_forward(e);

	emit_alu(e, ALU_CMP, R11, at(R10, RING_KEY));
	emit_jump_if(e, IF_EQUAL, b->request->resident + offset_of_routine(resident_make_room));
	emit_jump(e, b->request->resident + offset_of_routine(resident_find_ring));
	emit_land(e, back);
	emit_alu_constant(e, ALU_CMP, in_reg(RAX), 0);

	size_t drop = emit_jump_ahead_if(e, IF_NOT_EQUAL);

	emit_load(e, R8, at(R10, RING_HEAD));
	emit_jump(e, exits->reserved);
	emit_land(e, drop);
	if (exits->filtered)
		emit_load(e, RCX, in_frame(FRAME_WANTED));
	else
		emit_constant(e, RCX, b->request->probe_count);
	emit_lock(e);
	emit_add_to_memory(e, at(RAX, 0), RCX);
	map->marks[MARK_DROPPED] = (uint32_t)e->size;
	emit_jump(e, e->runtime_address + map->marks[MARK_COMMITTED]);
}

int capture_build(const struct capture_request *request, struct bytes *code,
		  struct capture_map *map)
{
	struct exits exits = {0};
	size_t most = CODE_PER_FIELD;

	for (size_t i = 0; i < request->probe_count; i++) {
		const struct plan *plan = request->probes[i].plan;

		exits.needed += RECORD_SIZE + payload_max_size(plan, request->string_size);
		most += (plan->field_count + 1) * CODE_PER_FIELD;
		if (is_filtered(request, i))
			most += request->probes[i].filter->test_count * CODE_PER_FIELD;
	}
	if (exits.needed > MIN(request->region_size, INT32_MAX))
		return -ENOTSUP;
	if (!vec_reserve(code, most))
		return -ENOMEM;

	struct builder b = {
		.e = {code->items + code->count, 0, most, request->runtime_address, false},
		.request = request,
	};

	*map = (struct capture_map){0};
	emit_enter(&b, map, &exits);
	if (request->doorbell) {
		emit_routine(&b, resident_ring_doorbell);
		emit_leave(&b, map, &exits);
	} else {
		emit_filters(&b, &exits);
		emit_reserve(&b, &exits);
		emit_time(&b);
		emit_records(&b);
		emit_alu(&b.e, ALU_SUB, R8, in_frame(FRAME_FIRST));
		emit_add_to_memory(&b.e, at(R10, RING_HEAD), R8);
		emit_leave(&b, map, &exits);
		emit_cold_paths(&b, map, &exits);
	}
	if (b.e.failed)
		return -ENOTSUP;
	map->size = (uint32_t)b.e.size;
	code->count += b.e.size;
	return 0;
}

/* ---- Taking a thread out ---- */

uint64_t resident_caller(const struct registers *registers)
{
	return registers->words[WORD_OF(r9)] - 1;
}

enum doorbell_state resident_doorbell(const struct registers *registers, uint64_t resident_offset)
{
	if (resident_offset == offset_of_routine(resident_doorbell_rung) &&
	    registers->words[WORD_OF(rax)] == 0)
		return DOORBELL_RUNG;
	if (resident_offset >= offset_of_routine(resident_doorbell_masked) &&
	    resident_offset < offset_of_routine(resident_doorbell_end))
		return DOORBELL_MASKED;
	return DOORBELL_NONE;
}

bool capture_leave(const struct capture_map *map, uint64_t offset, struct registers *registers,
		   const struct memory *memory, struct capture_exit *out)
{
	const uint32_t *marks = map->marks;
	uint64_t frame[FRAME_SCRATCH / 8] = {0};
	uint64_t *flags = &registers->words[WORD_OF(eflags)];

	*out = (struct capture_exit){
		.passed = (offset >= marks[MARK_COMMITTED] && offset <= marks[MARK_RESTORED]) ||
			  (offset && offset == marks[MARK_DROPPED]),
	};
	if (offset < marks[MARK_FRAME] || offset == marks[MARK_RESTORED])
		return true;
	if (offset >= marks[MARK_SAVED]) {
		size_t size = offset < marks[MARK_FLAGS] ? FRAME_FLAGS : sizeof(frame);

		if (!memory->read(memory->context, registers_sp(registers), frame, size))
			return false;
		for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
			registers->words[word_of_reg(saved_regs[i])] = frame[FRAME_SAVED / 8 + i];
	}
	if (offset >= marks[MARK_FLAGS]) {
		uint64_t ax = frame[FRAME_FLAGS / 8];

		*flags &= ~(uint64_t)(FLAGS_IN_AH | FLAG_OVERFLOW);
		*flags |= (ax >> 8 & FLAGS_IN_AH) | (ax & 1 ? FLAG_OVERFLOW : 0);
		out->signal_mask = frame[FRAME_TICKS / 8];
	}
	registers_set_sp(registers, registers_sp(registers) + FRAME_SIZE);
	/* A wait for room is abandoned, not restarted. */
	registers->words[WORD_OF(orig_rax)] = UINT64_MAX;
	return true;
}
