#include "monitor/patch/patch_build.h"

#include "elf/go.h"
#include "monitor/patch/arena_alloc.h"
#include "monitor/patch/code_reader.h"
#include "monitor/patch/stack_room.h"
#include "monitor/patch/syscall_hooks.h"

/* Returns the file's bytes, if the process still has the same ones there. */
static const uint8_t *original_code(const struct patch_builder *builder, uint64_t address,
				    size_t size, struct error *err)
{
	size_t left = 0;
	const uint8_t *code = object_bytes(builder->module->file->object,
					   address - builder->module->load_bias, &left);

	if (code && size <= left && address >= builder->module->extent.start &&
	    address + size <= align_up(builder->module->extent.end,
				       builder->module->is_copy ? 1 : page_size()) &&
	    code_reader_finds(builder->space, address, code, size))
		return code;
	error_set(err, EBUSY,
		  "the code there differs from the file's; another tracer may have patched it");
	return NULL;
}

static int decode_run(const struct patch_builder *builder, uint64_t start, uint64_t end,
		      struct relocated_block *block, struct error *err)
{
	uint64_t at = start;

	for (block->count = 0; at < end && block->count < RELOCATED_MAX_INSTRUCTIONS;
	     block->count++) {
		size_t left = 0;
		const uint8_t *code = object_bytes(builder->module->file->object,
						   at - builder->module->load_bias, &left);

		if (!code || !decode(builder->space->monitor->registry.decoder, code, left, at,
				     &block->instructions[block->count]))
			return fail(err, ENOTSUP, "the instruction there cannot be decoded");
		at += block->instructions[block->count].length;
	}
	return original_code(builder, start, at - start, err) ? 0 : -EBUSY;
}

static int make_poke(const struct patch_builder *builder, struct poke *poke, uint64_t address,
		     uint8_t size, struct error *err)
{
	const uint8_t *code = original_code(builder, address, size, err);

	if (!code)
		return -EBUSY;
	*poke = (struct poke){.address = address, .size = size};
	memcpy(poke->original, code, size);
	return 0;
}

/*
 * Fails if the program uses the poked bytes as data. A hook is spared that search, since nothing
 * reads the number of a system call, or an empty function.
 */
static int check_unread(const struct patch_builder *builder, const struct patch_point *point,
			const struct poke *poke, struct error *err)
{
	struct decoded_file *decoded = &builder->module->file->decoded;

	if (!point->site_count ||
	    !decoded_file_is_read(decoded, poke->address - builder->module->load_bias, poke->size))
		return 0;
	return decoded->reads.out_of_memory
		       ? fail_memory(err)
		       : fail(err, ENOTSUP, "the program reads the code there as data");
}

static void add_patch(const struct patch_builder *builder, const struct relocated_block *block,
		      bool is_jump, const struct poke *poke, const struct poke *hop)
{
	const struct instruction *first = block->instructions, *last = first + block->count - 1;
	struct patch patch = {.start = first->address,
			      .end = last->address + last->length,
			      .relocated = block->address,
			      .hop = hop ? poke->address : 0,
			      .is_jump = is_jump,
			      .is_bypassed = !poke->size,
			      .first = {first->kind, first->length},
			      .pokes = {*poke, hop ? *hop : (struct poke){0}}};

	memcpy(patch.first.bytes, first->bytes, sizeof(patch.first.bytes));
	builder->space->armed.patches.items[builder->space->armed.patches.count++] = patch;
}

static int check_movable(const struct patch_builder *builder, const struct instruction *instruction,
			 struct error *err)
{
	if (instruction->kind == INSTRUCTION_BREAKPOINT)
		return fail(err, ENOTSUP, "the instruction there is a breakpoint already");
	if (instruction_is_call(instruction->kind) && builder->space->limits.shadow_stack)
		return fail(err, ENOTSUP, "a call cannot be moved under a shadow stack");
	if (object_facts(builder->module->file->object)->text_relocations &&
	    instruction->length > 4)
		return fail(err, ENOTSUP, "the loader may rewrite the instruction there");
	return 0;
}

int patch_build_breakpoint(const struct patch_builder *builder, const struct patch_point *point,
			   struct error *err)
{
	struct relocated_block block = {0};
	struct poke poke;
	int result = decode_run(builder, point->address, point->address + 1, &block, err);

	if (result == 0)
		result = make_poke(builder, &poke, point->address, patch_sizes()->breakpoint, err);
	if (result == 0)
		result = check_unread(builder, point, &poke, err);
	if (result == 0 &&
	    !instruction_can_emulate(&block.instructions[0], builder->space->limits.shadow_stack)) {
		result = check_movable(builder, &block.instructions[0], err);
		if (result == 0)
			result = arena_add_relocated(builder->space, builder->injection,
						     &builder->module->extent, 0, &block, err);
	}
	if (result < 0)
		return result;
	patch_breakpoint(poke.code);
	add_patch(builder, &block, false, &poke, NULL);
	return block.instructions[0].length;
}

static int build_trampoline(const struct patch_builder *builder, const struct patch_point *point,
			    const struct relocated_block *block, struct trampoline *out,
			    struct error *err)
{
	struct address_space *space = builder->space;
	struct chunk *chunk = arena_chunk(&space->arena, block->address);
	AUTO_FREE struct trampoline_probe *probes = calloc(point->site_count + 1, sizeof(*probes));

	*out = (struct trampoline){.address = chunk_next_trampoline(chunk),
				   .site = point->address,
				   .gate = relocated_block_gate(block, point->address)};
	if (!probes)
		return fail_memory(err);
	if (!out->gate)
		return fail(err, ENOTSUP, "another site lies inside one of its instructions");
	for (uint32_t i = 0; i < point->site_count; i++) {
		const struct site *site = armed_sites_of(&space->armed, point)[i];

		probes[i] = (struct trampoline_probe){site->id, &site->spec.plan, site->may_drop,
						      space->saved.runtime_address ? site->span_rule
										   : NULL};
	}

	struct syscall_hook hook;

	if (point->syscall_site)
		syscall_hook_describe(space, point, &hook);

	struct trampoline_request request = {
		.runtime_address = out->address,
		.runtime = chunk_runtime(chunk),
		.resume = out->gate + patch_sizes()->jump,
		.site = point->address,
		.link = space->rings.link,
		.load_bias = point->load_bias,
		.return_table = space->armed.returns.table,
		.saved_table = space->saved.runtime_address,
		.monitor_pid = (uint32_t)space->monitor->pid,
		.string_size = space->monitor->settings.string_size,
		.stack_start = space->program.stack_start,
		.use_counter = space->monitor->settings.use_counter,
		.small_stack = object_is_go(builder->module->file->object),
		.tight_frame = stack_room_at(builder->module, point,
					     armed_sites_of(&builder->space->armed, point)) ==
			       STACK_ROOM_TIGHT,
		.doorbell = point->is_loader_hook,
		.syscall_hook = point->syscall_site ? &hook : NULL,
		.probes = probes,
		.probe_count = point->site_count,
	};

	if (trampoline_build(&request, &chunk->trampolines, &out->map) < 0 ||
	    !chunk_has_room(chunk, 0))
		return fail(err, E2BIG, "its trampoline is too large");
	return 0;
}

/* This guess errs on the large side, and build_trampoline() has the last word. */
static size_t trampoline_room(const struct patch_builder *builder, const struct patch_point *points,
			      size_t count)
{
	size_t room = 1; /* none would mean that no jump has to reach the block */

	for (size_t i = 0; i < count; i++) {
		room += points[i].syscall_site && points[i].syscall_site->number == ANY_CALL ? 6144
											     : 1024;
		for (uint32_t j = 0; j < points[i].site_count; j++) {
			const struct site *site =
				armed_sites_of(&builder->space->armed, &points[i])[j];

			room += trampoline_likely_size(&site->spec.plan);
			if (site->span_rule)
				room += 256 + span_rule_size(site->span_rule);
		}
	}
	return room;
}

static int build_trampolines(const struct patch_builder *builder, const struct patch_point *points,
			     size_t count, const struct relocated_block *block, struct error *err)
{
	struct armed *armed = &builder->space->armed;
	struct chunk *chunk = arena_chunk(&builder->space->arena, block->address);
	size_t code_before = chunk->trampolines.count;

	if (!vec_reserve(&armed->trampolines, count))
		return fail_memory(err);

	struct trampoline *trampolines = armed->trampolines.items + armed->trampolines.count;

	for (size_t i = 0; i < count; i++) {
		int result = build_trampoline(builder, &points[i], block, &trampolines[i], err);

		if (result < 0) {
			chunk->trampolines.count = code_before;
			return result;
		}
	}
	for (size_t i = 0; i < count; i++)
		arena_set_gate(&builder->space->arena, trampolines[i].gate, trampolines[i].address);
	armed->trampolines.count += count;
	return 0;
}

int patch_build_jump(const struct patch_builder *builder, const struct patch_region *region,
		     const struct patch_point *points, size_t count, struct error *err)
{
	const struct patch_sizes *sizes = patch_sizes();
	uint64_t load_bias = builder->module->load_bias;
	struct relocated_block block;
	struct poke jump = {0}, hop;
	uint64_t start = load_bias + region->start;
	int result = decode_run(builder, start, load_bias + region->end, &block, err);

	if (result == 0 && !region->is_bypassed)
		result = make_poke(builder, &jump, region->hop ? load_bias + region->hop : start,
				   sizes->jump, err);
	if (result == 0 && jump.size && count)
		result = check_unread(builder, points, &jump, err);
	if (result == 0 && region->hop)
		result = make_poke(builder, &hop, start, sizes->hop, err);
	if (result == 0)
		result = arena_add_relocated(builder->space, builder->injection,
					     &builder->module->extent,
					     trampoline_room(builder, points, count), &block, err);
	if (result == 0)
		result = build_trampolines(builder, points, count, &block, err);
	if (result < 0)
		return result;

	/*
	 * The jump leads to the relocated code and not to the trampoline, since that code stays. A
	 * program that is moving its own code may bring an old jump back.
	 */
	patch_jump(jump.code, jump.address, block.address);
	if (region->hop)
		patch_hop(hop.code, start, jump.address);
	add_patch(builder, &block, true, &jump, region->hop ? &hop : NULL);
	return 0;
}
