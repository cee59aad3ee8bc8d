#include "monitor/patch/tripwires.h"

#include "arch/tripwire.h"
#include "monitor/patch/abandoned_jumps.h"
#include "monitor/patch/chunk_mapping.h"
#include "monitor/patch/code_reader.h"
#include "monitor/patch/position.h"

/*
 * The spare bytes hold a header, and then a record before each tripwire's code. A later monitor
 * reads those, so the magic number has to change with their layout.
 */
#define MAGIC UINT64_C(0x0170697274746473)

struct header {
	uint64_t magic;
	uint8_t postponed_call[8];
};

struct record_header {
	uint64_t start;
	uint64_t hop;
	uint64_t code_size;
};

#define MOST_ALARM_SIZE 96
#define MOST_RECORD_SIZE (sizeof(struct record_header) + MOST_ALARM_SIZE + RELOCATED_MAX_SIZE)

static const uint8_t zeroes[CODE_PAGE];

/* An injection may need the last bytes of the page for its stub. */
static struct code_range spare_bytes(const struct module *loader)
{
	size_t count;
	const struct segment *segments = object_segments(loader->file->object, &count);

	for (const struct segment *code = segments; code < segments + count; code++) {
		uint64_t end = loader->load_bias + code->link_address + code->memory_size;
		struct code_range spare = {end, align_up(end, CODE_PAGE) - INJECT_CAVE_SIZE};

		if (code->executable && spare.start + sizeof(struct header) <= spare.end)
			return spare;
	}
	return (struct code_range){0};
}

static bool is_blank(const struct address_space *space, struct code_range range)
{
	return range.start &&
	       code_reader_finds(space, range.start, zeroes, range.end - range.start);
}

static uint64_t find_trigger(const struct address_space *space)
{
	uint64_t word;

	vec_each(mapping, &space->proc.maps.mappings)
		if (strcmp(mapping->path, "[stack]") == 0 &&
		    address_space_read(space, mapping->end - sizeof(word), &word, sizeof(word)) &&
		    word == 0)
			return mapping->end - 1;
	return 0;
}

static bool append(struct address_space *space, const void *bytes, size_t size)
{
	struct tripwires *tripwires = &space->tripwires;
	uint64_t place = tripwires->used.end;

	if (size > tripwires->limit - place)
		return false;
	tripwires->used.end += size;
	return address_space_write(space, place, bytes, size);
}

bool tripwires_begin(struct address_space *space, const struct module *loader)
{
	struct code_range spare = spare_bytes(loader);
	struct header header = {MAGIC, {0}};
	struct emitter e = {.code = header.postponed_call,
			    .capacity = sizeof(header.postponed_call)};
	uint64_t trigger = find_trigger(space);

	emit_postponed_call(&e);
	if (e.failed || !trigger || !is_blank(space, spare))
		return false;
	space->tripwires = (struct tripwires){
		.used = {spare.start, spare.start}, .limit = spare.end, .trigger = trigger};
	return append(space, &header, sizeof(header));
}

bool tripwires_set_trigger(const struct address_space *space, enum trigger trigger)
{
	return address_space_write(space, space->tripwires.trigger, &(uint8_t){(uint8_t)trigger},
				   1);
}

bool tripwires_have_trigger(const struct address_space *space, enum trigger trigger)
{
	uint8_t byte;

	return !address_space_read(space, space->tripwires.trigger, &byte, 1) || byte == trigger;
}

/* ---- Adding one ---- */

/* The file's bytes, if the process has the same. */
static const uint8_t *original_code(const struct address_space *space, const struct module *module,
				    uint64_t link_address, size_t size)
{
	size_t left = 0;
	const uint8_t *code = object_bytes(module->file->object, link_address, &left);

	return code && size <= left &&
			       code_reader_finds(space, module->load_bias + link_address, code,
						 size)
		       ? code
		       : NULL;
}

static bool relocate(const struct address_space *space, const struct module *module,
		     const struct patch_region *region, struct emitter *e)
{
	struct instruction instructions[RELOCATED_MAX_INSTRUCTIONS];
	struct relocated_code relocated;
	size_t size = region->end - region->start, count = 0;
	const uint8_t *code = original_code(space, module, region->start, size);

	for (size_t at = 0; at < size; at += instructions[count++].length)
		if (!code || count == ARRAY_SIZE(instructions) ||
		    !decode(space->monitor->registry.decoder, code + at, size - at,
			    module->load_bias + region->start + at, &instructions[count]))
			return false;
	if (!relocated_build(instructions, count, emit_here(e), &relocated))
		return false;
	emit_bytes(e, relocated.code, relocated.size);
	return !e->failed;
}

/* The monitor's death could cut a write short at the end of a page. */
static bool make_poke(const struct address_space *space, const struct module *module,
		      uint64_t link_address, uint8_t size, struct poke *out)
{
	const uint8_t *code = original_code(space, module, link_address, size);

	*out = (struct poke){.address = module->load_bias + link_address, .size = size};
	if (code)
		memcpy(out->original, code, size);
	return code && out->address % CODE_PAGE + size <= CODE_PAGE;
}

static bool make_pokes(const struct address_space *space, const struct module *module,
		       const struct patch_region *region, struct tripwire *tripwire)
{
	struct poke *jump = &tripwire->pokes[0], *hop = &tripwire->pokes[1];

	if (!make_poke(space, module, region->hop ? region->hop : region->start,
		       patch_sizes()->jump, jump))
		return false;
	patch_jump(jump->code, jump->address, tripwire->alarm.start);
	return !region->hop || (make_poke(space, module, region->start, patch_sizes()->hop, hop) &&
				patch_hop(hop->code, hop->address, jump->address));
}

static bool write_poke(const struct address_space *space, const struct poke *poke)
{
	return !poke->size || address_space_write(space, poke->address, poke->code, poke->size);
}

bool tripwires_add(struct address_space *space, const struct module *module,
		   const struct patch_region *region)
{
	struct tripwires *tripwires = &space->tripwires;
	struct tripwire tripwire = {.start = module->load_bias + region->start};
	uint8_t bytes[MOST_RECORD_SIZE];
	struct emitter e = {bytes, sizeof(struct record_header), sizeof(bytes), tripwires->used.end,
			    false};
	struct code_reader reader = {0};

	tripwire.alarm.start = emit_here(&e);
	emit_alarm(&e, tripwires->trigger);
	tripwire.alarm.end = emit_here(&e);
	space->code_reader = &reader;

	bool is_built = chunk_reaches(tripwires->used.start, CODE_PAGE, &module->extent) &&
			relocate(space, module, region, &e) &&
			make_pokes(space, module, region, &tripwire);
	struct record_header record = {tripwire.start, region->hop ? tripwire.pokes[0].address : 0,
				       e.size - sizeof(record)};

	space->code_reader = NULL;
	memcpy(bytes, &record, sizeof(record));
	return is_built && append(space, bytes, e.size) && vec_push(&tripwires->all, tripwire) &&
	       write_poke(space, &tripwire.pokes[0]) && write_poke(space, &tripwire.pokes[1]);
}

/* ---- Threads ---- */

static uint64_t postponed_call_of(const struct tripwires *tripwires)
{
	return tripwires->used.start + offsetof(struct header, postponed_call);
}

static const struct tripwire *tripwire_at(const struct tripwires *tripwires, uint64_t pc)
{
	vec_each(tripwire, &tripwires->all)
		if (code_range_has(&tripwire->alarm, pc) ||
		    (tripwire->pokes[1].size && pc == tripwire->pokes[0].address))
			return tripwire;
	return NULL;
}

bool tripwires_have(struct thread *thread)
{
	const struct tripwires *tripwires = &thread->space->tripwires;

	if (!thread_registers(thread))
		return false;

	uint64_t pc = registers_pc(&thread->registers);

	return pc == postponed_call_of(tripwires) || tripwire_at(tripwires, pc);
}

void tripwires_leave(struct thread *thread)
{
	struct memory memory = address_space_memory(thread->space);

	if (!tripwires_have(thread))
		return;

	struct registers *registers = thread_edit_registers(thread);
	uint64_t pc = registers_pc(registers);
	const struct tripwire *tripwire = tripwire_at(&thread->space->tripwires, pc);

	if (!tripwire)
		postponed_call_leave(registers);
	else if (pc == tripwire->pokes[0].address ||
		 alarm_leave(registers, pc - tripwire->alarm.start, &memory))
		registers_set_pc(registers, tripwire->start);
	thread_flush_registers(thread);
}

void tripwires_postpone_call(struct thread *thread)
{
	registers_postpone_call(thread_edit_registers(thread),
				postponed_call_of(&thread->space->tripwires));
}

/* ---- Taking them out ---- */

static void undo(const struct address_space *space, const struct tripwire *tripwire)
{
	uint8_t now[PATCH_MAX];

	for (size_t i = ARRAY_SIZE(tripwire->pokes); i-- > 0;) {
		const struct poke *poke = &tripwire->pokes[i];

		if (poke->size && address_space_read(space, poke->address, now, poke->size) &&
		    memcmp(now, poke->code, poke->size) == 0)
			address_space_write(space, poke->address, poke->original, poke->size);
	}
}

void tripwires_remove_last(struct address_space *space)
{
	undo(space, &space->tripwires.all.items[--space->tripwires.all.count]);
}

void tripwires_take_out(struct address_space *space)
{
	tripwires_set_trigger(space, TRIGGER_OFF);
	vec_each(tripwire, &space->tripwires.all)
		undo(space, tripwire);
}

void tripwires_wipe(struct address_space *space)
{
	struct tripwires *tripwires = &space->tripwires;

	vec_each(tripwire, &tripwires->all)
		undo(space, tripwire);
	if (tripwires->used.start)
		address_space_write(space, tripwires->used.start, zeroes,
				    tripwires->used.end - tripwires->used.start);
	vec_free(&tripwires->all);
	*tripwires = (struct tripwires){0};
}

static bool leads_to(const struct address_space *space, uint64_t address, uint64_t target)
{
	uint8_t code[PATCH_MAX] = {0};

	return address_space_read(space, address, code, patch_sizes()->jump) &&
	       patch_target(code, address) == target;
}

static void undo_record(struct address_space *space, const struct record_header *record,
			uint64_t code)
{
	uint64_t jump = record->hop ? record->hop : record->start;
	AUTO_MAP struct map moves = {0};

	if (!leads_to(space, jump, code))
		return;
	if (record->hop && !map_put(&moves, record->hop, as_pointer(record->start))) {
		monitor_out_of_memory(space->monitor);
		return;
	}
	if (record->hop && leads_to(space, record->start, record->hop))
		abandoned_jumps_restore(space, record->start, patch_sizes()->hop);
	vec_each(thread, &space->threads)
		if (record->hop && thread_is_movable(*thread))
			position_redirect(*thread, &moves);
	abandoned_jumps_restore(space, jump, patch_sizes()->jump);
}

/* Their code stays, as that of an abandoned arena does, since threads may be anywhere in it. */
void tripwires_undo_abandoned(struct address_space *space)
{
	const struct module *loader = address_space_module(space, space->loader.hook);
	struct code_range spare = loader ? spare_bytes(loader) : (struct code_range){0};
	struct record_header record;
	uint64_t magic;

	if (!spare.start || space->tripwires.used.start ||
	    !address_space_read(space, spare.start, &magic, sizeof(magic)) || magic != MAGIC)
		return;
	for (uint64_t at = spare.start + sizeof(struct header);
	     at < spare.end && address_space_read(space, at, &record, sizeof(record)) &&
	     record.code_size && record.code_size < MOST_RECORD_SIZE;
	     at += sizeof(record) + record.code_size)
		undo_record(space, &record, at + sizeof(record));
}
