/* The part of a capture that fetches fields and writes a record. */
#include "arch/x86_64/builder.h"

/* Reads below this are refused in line, since bad pointers are mostly NULL and its members. */
#define LOWEST_ADDRESS 4096
#define ADDRESS_BITS 56

/* Only the arithmetic ones, from where they were saved. Changes %rcx too. */
static void emit_flags(struct builder *b, enum reg to)
{
	emit_load_sized(&b->e, to, in_frame(FRAME_FLAGS + 1), 1, false);
	emit_load_sized(&b->e, RCX, in_frame(FRAME_FLAGS), 1, false);
	emit_shift(&b->e, SHIFT_LEFT, RCX, (unsigned int)__builtin_ctz(FLAG_OVERFLOW));
	emit_alu(&b->e, ALU_OR, to, in_reg(RCX));
}

/* The value that a register had at the site. */
static void emit_register(struct builder *b, enum reg to, uint16_t number)
{
	enum reg reg = reg_of_dwarf(number);

	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++) {
		if (saved_regs[i] == reg) {
			emit_load(&b->e, to, in_frame(FRAME_SAVED + 8 * i));
			return;
		}
	}
	if (reg == RSP)
		emit_lea(&b->e, to, in_frame(FRAME_SIZE));
	else if (reg != NO_REG)
		emit_load(&b->e, to, in_reg(reg));
	else if (number == DWARF_RIP)
		emit_constant(&b->e, to, b->request->site);
	else if (number == DWARF_RFLAGS)
		emit_flags(b, to);
	else
		emit_load_vector(&b->e, to, (unsigned int)(number - DWARF_XMM0));
}

static void emit_add(struct builder *b, uint64_t amount)
{
	if (!fits_32((int64_t)amount)) {
		emit_constant(&b->e, RCX, amount);
		emit_alu(&b->e, ALU_ADD, RAX, in_reg(RCX));
	} else if (amount) {
		emit_alu_constant(&b->e, ALU_ADD, in_reg(RAX), (int32_t)amount);
	}
}

/* Fails the field if %rax cannot be a user address. Any other bad one faults to the monitor. */
static void emit_address_check(struct builder *b)
{
	emit_lea(&b->e, RCX, at(RAX, -LOWEST_ADDRESS));
	emit_shift(&b->e, SHIFT_RIGHT, RCX, ADDRESS_BITS);
	b->faults[b->fault_count++] = emit_jump_ahead_if(&b->e, IF_NOT_EQUAL);
}

static void emit_start_value(struct builder *b, const struct fetch *fetch)
{
	uint64_t offset =
		(uint64_t)fetch->offset + (fetch->add_load_bias ? b->request->load_bias : 0);

	if (fetch->base == FETCH_NO_REGISTER) {
		emit_constant(&b->e, RAX, offset);
	} else {
		emit_register(b, RAX, fetch->base);
		emit_add(b, offset);
	}
	if (fetch->index != FETCH_NO_REGISTER) {
		emit_register(b, RCX, fetch->index);
		emit_lea(&b->e, RAX,
			 at_index(RAX, RCX, (uint8_t)__builtin_ctz(fetch->scale | 8U), 0));
	}
	if (fetch->add_thread_pointer) {
		emit_read_fs_base(&b->e, RCX);
		emit_alu(&b->e, ALU_ADD, RAX, in_reg(RCX));
	}
}

void emit_fetch(struct builder *b, const struct fetch *fetch)
{
	emit_start_value(b, fetch);
	for (size_t i = 0; i < fetch->step_count; i++) {
		const struct fetch_step *step = &fetch->steps[i];

		switch (step->op) {
		case FETCH_ADD:
			emit_add(b, (uint64_t)step->amount);
			break;
		case FETCH_LOAD:
			emit_address_check(b);
			emit_load_sized(&b->e, RAX, at(RAX, 0), step->size, step->is_signed);
			break;
		case FETCH_NARROW:
			emit_load_sized(&b->e, RAX, in_reg(RAX), step->size, step->is_signed);
			break;
		case FETCH_SHIFT_RIGHT:
			emit_shift(&b->e, SHIFT_RIGHT, RAX, (unsigned int)step->amount & 63);
			break;
		}
	}
}

static void emit_set_fault(struct builder *b, unsigned int bit)
{
	emit_load(&b->e, RCX, in_frame(FRAME_RECORD));
	emit_set_bit(&b->e, at(RCX, RECORD_SIZE), bit);
}

static void emit_land_faults(struct builder *b, unsigned int index)
{
	while (b->fault_count)
		emit_land(&b->e, b->faults[--b->fault_count]);
	emit_set_fault(b, index);
}

static void emit_word(struct builder *b)
{
	emit_store(&b->e, at(R8, 0), RAX);
	emit_alu_constant(&b->e, ALU_ADD, in_reg(R8), 8);
}

static void emit_number(struct builder *b, const struct field *field, unsigned int index)
{
	emit_fetch(b, &field->value);
	if (b->fault_count) {
		size_t fetched = emit_jump_ahead(&b->e);

		emit_land_faults(b, index);
		emit_land(&b->e, fetched);
	}
	emit_word(b);
}

static void emit_data(struct builder *b, const struct field *field, unsigned int index)
{
	struct emitter *e = &b->e;
	size_t negative = 0;

	emit_constant(e, RDX, b->request->string_size + 1);
	if (field->has_length) {
		emit_fetch(b, &field->length);
		if (field->length_signed) {
			emit_alu_constant(e, ALU_CMP, in_reg(RAX), 0);
			negative = emit_jump_ahead_if(e, IF_NEGATIVE);
		}
		emit_alu(e, ALU_CMP, RAX, in_reg(RDX));
		emit_load_if(e, IF_BELOW, RDX, RAX);
	}
	emit_fetch(b, &field->value);
	emit_alu_constant(e, ALU_CMP, in_reg(RDX), 0);

	size_t empty = emit_jump_ahead_if(e, IF_EQUAL);

	emit_address_check(b);
	emit_land(e, empty);
	emit_load(e, RSI, in_reg(RAX));
	emit_routine(b, field->type == SDTRACE_TYPE_STRING ? resident_copy_string
							   : resident_copy_bytes);

	size_t copied = emit_jump_ahead(e);

	emit_land_faults(b, index);
	if (negative) {
		size_t failed = emit_jump_ahead(e);

		emit_land(e, negative);
		emit_set_fault(b, PAYLOAD_NEGATIVE_LENGTH_SHIFT + index);
		emit_land(e, failed);
	}
	emit_word(b);
	emit_land(e, copied);
}

static void emit_stack(struct builder *b, const struct stack_plan *plan)
{
	struct emitter *e = &b->e;

	for (uint16_t number = 0; number < plan->register_count; number++) {
		emit_register(b, RAX, number);
		emit_store(e, at(R8, 8 * number), RAX);
	}
	emit_alu_constant(e, ALU_ADD, in_reg(R8), 8 * plan->register_count);
	if (capture_sees_thread_pointer())
		emit_read_fs_base(e, RAX);
	else
		emit_constant(e, RAX, 0);
	emit_constant(e, RDI, b->request->stack_start);
	emit_constant(e, RDX, plan->size);
	emit_routine(b, resident_copy_stack);
}

void emit_record(struct builder *b, const struct capture_probe *probe)
{
	const struct plan *plan = probe->plan;
	struct emitter *e = &b->e;
	bool has_faults = payload_has_faults(plan);
	uint64_t size = RECORD_SIZE + payload_max_size(plan, b->request->string_size);

	emit_constant(e, RAX, size << 32 | probe->id);
	emit_store(e, at(R8, 0), RAX);
	emit_load(e, RAX, in_frame(FRAME_TICKS));
	emit_store(e, at(R8, offsetof(struct record, ticks)), RAX);
	if (has_faults || plan->stack.size)
		emit_store(e, in_frame(FRAME_RECORD), R8);
	if (has_faults)
		emit_store_constant(e, at(R8, RECORD_SIZE), 0);
	emit_alu_constant(e, ALU_ADD, in_reg(R8), RECORD_SIZE + (has_faults ? 8 : 0));
	for (unsigned int i = 0; i < plan->field_count; i++) {
		if (plan->fields[i].unavailable)
			continue;
		if (field_is_data(&plan->fields[i]))
			emit_data(b, &plan->fields[i], i);
		else
			emit_number(b, &plan->fields[i], i);
	}
	if (plan->stack.size)
		emit_stack(b, &plan->stack);
	if (has_faults || plan->stack.size) {
		emit_load(e, RCX, in_frame(FRAME_RECORD));
		emit_load(e, RAX, in_reg(R8));
		emit_alu(e, ALU_SUB, RAX, in_reg(RCX));
		emit_store_u32(e, at(RCX, offsetof(struct record, size)), RAX);
	}
}
