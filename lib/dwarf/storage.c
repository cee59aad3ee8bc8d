/* Reading a variable, in whichever way its place is known. */
#include "dwarf/bits.h"
#include "dwarf/internal.h"
#include "dwarf/locations.h"
#include "dwarf/types.h"
#include "dwarf/variables.h"

static ir_ref stack_address(const struct storage *storage, struct ir *ir, uint64_t offset)
{
	const struct convention *convention = storage->passed.convention;

	return ir_offset(ir, ir_register(ir, convention->stack_pointer),
			 (int64_t)(convention->argument_offset + offset));
}

/* Bits that no piece has are padding, unless the place is only known in part. */
static ir_ref read_passed(const struct storage *storage, struct ir *ir, struct bit_range bits)
{
	const struct argument_place *place = &storage->passed.place;
	ir_ref whole = IR_NONE;
	uint64_t found = 0;

	if (place->in_memory)
		return bits_load(ir, stack_address(storage, ir, place->offset), bits);
	for (size_t i = 0; i < place->piece_count; i++) {
		const struct value_piece *piece = &place->pieces[i];
		struct bit_range own = bits_of_bytes(piece->offset, piece->size);
		struct bit_range shared = bits_in_both(bits, own);
		struct bit_range within = {shared.start - own.start, shared.count};

		if (shared.count == 0)
			continue;

		ir_ref part =
			piece->number == FETCH_NO_REGISTER
				? bits_load(ir, stack_address(storage, ir, piece->stack), within)
				: bits_extract(ir, ir_register(ir, piece->number), within);

		whole = bits_insert(ir, whole, part, shared.start - bits.start);
		found += shared.count;
	}
	if (found < bits.count && place->is_partial)
		return ir_fail(ir, OPTIMISED_OUT);
	return whole ? whole : ir_constant(ir, 0);
}

static Dwarf_Die entry_of(const struct storage *storage)
{
	return (Dwarf_Die){.addr = storage->described.entry, .cu = storage->described.unit};
}

/* Reads what the storage holds: the variable, or else its address. */
static ir_ref read_stored(const struct variable *variable, struct ir *ir, struct bit_range bits)
{
	const struct storage *storage = &variable->storage;

	if (storage->kind == STORAGE_OPERAND)
		return bits_extract(ir, ir_fetch(ir, &variable->value.fetch), bits);
	if (storage->kind == STORAGE_PASSED)
		return read_passed(storage, ir, bits);

	Dwarf_Die die = entry_of(storage);

	return location_read(&storage->described.query, &die, ir, bits);
}

static bool holds_address(const struct variable *variable)
{
	const struct storage *storage = &variable->storage;

	if (storage->kind == STORAGE_OPERAND)
		return variable->value.is_address;
	return storage->kind == STORAGE_PASSED ? storage->passed.place.by_reference
					       : storage->described.is_escaped;
}

ir_ref variable_read(const struct variable *variable, struct ir *ir, size_t offset, size_t size)
{
	struct bit_range bits = bits_of_bytes(offset, size);

	if (!variable_is_readable(variable))
		return ir_fail(ir, "%s", variable->value.unreadable);
	if (size == 0 || size > sizeof(uint64_t) || offset > SIZE_MAX / 16)
		return ir_fail(ir, "a value has 1 to 8 bytes");
	if (holds_address(variable))
		return bits_load(ir, variable_address(variable, ir), bits);
	/* A struct may be only declared, and an array may be longer than its type says. */
	if (offset + size > variable->value.size && variable->value.size && !variable->is_array)
		return ir_fail(ir, "it has only %zu bytes", variable->value.size);
	return read_stored(variable, ir, bits);
}

ir_ref variable_address(const struct variable *variable, struct ir *ir)
{
	const struct storage *storage = &variable->storage;

	if (!variable_is_readable(variable))
		return ir_fail(ir, "%s", variable->value.unreadable);
	if (holds_address(variable))
		return read_stored(variable, ir, bits_of_bytes(0, CONVENTION_WORD));
	if (storage->kind == STORAGE_PASSED && storage->passed.place.in_memory)
		return stack_address(storage, ir, storage->passed.place.offset);
	if (storage->kind != STORAGE_DESCRIBED)
		return ir_fail(ir, NO_ADDRESS);

	Dwarf_Die die = entry_of(storage);

	return location_address(&storage->described.query, &die, ir);
}
