#include "backend/uprobe/fetch_args.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "arch/uprobe.h"

/* The kernel's limits, and our budgets for a definition's line and for a hit's one page of data. */
#define ARGUMENT_MAX 63
#define ARRAY_MAX 64
#define TEXT_BUDGET 2200
#define DATA_BUDGET 2560
#define MOST_DEPTH 8
#define MOST_PLACES 8

#define MOST_REGISTERS 34
#define SURELY_STACK 256 /* bytes above the stack pointer that need no witness */
#define NO_PARENT UINT8_MAX

/*
 * A string or a buffer is witnessed by two words: those that end at its first and at its last byte.
 * Each witness costs two faults at every hit, so there are no more. If the first word reaches into
 * the page before, the data starts so early in its own page that the second word lies in that page
 * too.
 */
enum {
	WORD_TO_START,
	WORD_TO_END,
	DATA_WITNESSES,
};

/* Memory that the kernel copies, at an offset from a register, the load bias or an earlier read. */
struct read {
	int64_t offset;
	const struct uprobe_register *base;
	bool add_load_bias;
	uint8_t parent;
	uint8_t kind;	 /* enum slot_kind */
	uint8_t count;	 /* of slots: 1, but for chunks */
	uint8_t slot;	 /* the first, among those of its kind */
	uint8_t witness; /* the first of its witnesses */
	uint8_t witness_count;
};

/* Registers take the first slots of 8 bytes. */
struct fetch_args {
	struct slot_counts slots;
	uint8_t register_count;
	uint8_t read_count;
	bool has_control; /* a witness that is sure to stop short, to show what that looks like */
	uint16_t registers[MOST_REGISTERS];
	struct read reads[];
};

static size_t chunk_size(size_t string_size)
{
	return MIN(align_up(string_size + 1, 8), (size_t)ARRAY_MAX * 8);
}

static size_t slot_size(size_t kind, size_t string_size)
{
	if (kind == SLOT_CHUNK)
		return chunk_size(string_size);
	return kind >= SLOT_COMM ? sizeof(uint32_t) : (size_t)8 >> kind;
}

struct slot_counts fetch_args_slots(const struct fetch_args *args)
{
	return args ? args->slots : (struct slot_counts){0};
}

/* ---- Text ---- */

struct text {
	char *at;
	size_t left;
	bool failed;
};

PRINTF_LIKE(2, 3) static void put(struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t length = (size_t)vsnprintf(text->at, text->left, format, args);

	va_end(args);
	text->failed |= length >= text->left;
	length = MIN(length, text->left - 1);
	text->at += length;
	text->left -= length;
}

/* The kernel counts a file offset from the probe's own, so any link address can be named by one. */
static void put_memory(struct text *text, const struct uprobe *uprobe, const struct read *read,
		       int64_t extra)
{
	const struct site_spec *site = uprobe->spec;
	size_t depth = 0;

	for (; read->parent != NO_PARENT; read = &uprobe->args->reads[read->parent], extra = 0) {
		put(text, "%+" PRId64 "(", read->offset + extra);
		depth++;
	}

	uint64_t address = (uint64_t)read->offset + (uint64_t)extra;

	if (read->base)
		put(text, "%+" PRId64 "(%%%s)", (int64_t)address, read->base->name);
	else if (read->add_load_bias)
		put(text, "@+%" PRId64,
		    (int64_t)(address - site->link_address + site->file_offset));
	else
		put(text, "+0(\\0x%" PRIx64 ")", address);
	while (depth-- > 0)
		put(text, ")");
}

static void put_type(struct text *text, size_t kind, size_t string_size)
{
	if (kind == SLOT_CHUNK)
		put(text, ":x64[%zu]", chunk_size(string_size) / 8);
	else if (kind >= SLOT_COMM)
		put(text, ":string");
	else
		put(text, ":x%zu", 8 * slot_size(kind, string_size));
}

/*
 * A number's witness is the string at its last byte. The witness is only needed if that byte reads
 * as 0, so the string is then empty. That will not do for data, where the string's length has no
 * bound. There the witness reads the word at one end as a pointer, and moves it out of reach: what
 * counts is whether the kernel got as far as trying the string behind it.
 */
static void put_witness(struct text *text, const struct uprobe *uprobe, const struct read *read,
			size_t index, size_t string_size)
{
	int64_t size = (int64_t)(read->count * slot_size(read->kind, string_size));

	if (read->kind != SLOT_CHUNK) {
		put_memory(text, uprobe, read, size - 1);
		return;
	}
	put(text, "%d(", INT32_MIN);
	put_memory(text, uprobe, read, index == WORD_TO_END ? size - 8 : -7);
	put(text, ")");
}

/* Returns how many slots of that kind the read has filled. */
static size_t put_read(struct text *text, const struct uprobe *uprobe, const struct read *read,
		       size_t kind, size_t string_size)
{
	size_t count = kind == SLOT_WITNESS ? read->witness_count
		       : kind == read->kind ? read->count
					    : 0;

	for (size_t i = 0; i < count; i++) {
		put(text, " ");

		const char *start = text->at;

		if (kind == SLOT_WITNESS)
			put_witness(text, uprobe, read, i, string_size);
		else
			put_memory(text, uprobe, read, (int64_t)(i * chunk_size(string_size)));
		put_type(text, kind, string_size);
		text->failed |= text->at - start > ARGUMENT_MAX;
	}
	return count;
}

bool fetch_args_print(const struct uprobe *uprobe, const struct slot_counts *slots,
		      size_t string_size, char *start, size_t size)
{
	const struct fetch_args *args = uprobe->args;
	struct text text = {start + strlen(start), size - strlen(start), false};

	for (size_t kind = 0; kind < SLOT_KINDS; kind++) {
		size_t used = 0;

		for (; args && kind == SLOT_8 && used < args->register_count; used++)
			put(&text, " %%%s:x64", uprobe_register(args->registers[used])->name);
		for (size_t i = 0; args && i < args->read_count; i++)
			used += put_read(&text, uprobe, &args->reads[i], kind, string_size);
		for (; used < slots->of[kind]; used++) {
			put(&text, kind == SLOT_WITNESS ? " +0(\\-1)"
				   : kind == SLOT_COMM	? " $comm"
							: " \\0");
			put_type(&text, kind, string_size);
		}
	}
	/* A last string that always fits, so that a witness which stops short has room to keep. */
	if (args && slots->of[SLOT_CHUNK])
		put(&text, args->has_control ? " +0(+0(\\-1)):string $comm" : " $comm");
	return !text.failed;
}

/* ---- Compiling ---- */

struct compiler {
	struct uprobe *uprobe;
	struct fetch_args *args;
	size_t string_size;
	size_t share;  /* the most chunks for one string */
	bool is_fixed; /* the load bias is 0 */
};

static const char too_much[] = "it does not fit in the fetch arguments of a tracefs event";

static void add_register(struct fetch_args *args, uint16_t number)
{
	if (number == uprobe_pc()->dwarf)
		return;
	for (size_t i = 0; i < args->register_count; i++)
		if (args->registers[i] == number)
			return;
	args->registers[args->register_count++] = number;
}

static bool is_surely_readable(const struct read *read)
{
	return read->parent == NO_PARENT && read->base == uprobe_sp() &&
	       read->offset >= -uprobe_red_zone() && read->offset < SURELY_STACK;
}

static size_t chunks_for(const struct ir_node *text, size_t string_size)
{
	return ((string_size + 1) * text->size - 1) / chunk_size(string_size) + 1;
}

/* Returns the index of the read, or NO_PARENT if there is no room. */
static uint8_t add_read(struct compiler *c, struct read read, const struct ir_node *node)
{
	struct fetch_args *args = c->args;
	bool is_text = node->op == IR_TEXT;

	read.kind = (uint8_t)(is_text ? SLOT_CHUNK : 3 - __builtin_ctz(node->size));
	read.count = is_text ? (uint8_t)MIN(c->share, chunks_for(node, c->string_size)) : 1;
	read.witness_count = is_text ? DATA_WITNESSES : !is_surely_readable(&read);
	for (uint8_t i = 0; i < args->read_count; i++) {
		const struct read *old = &args->reads[i];

		if (old->offset == read.offset && old->base == read.base &&
		    old->kind == read.kind && old->count == read.count &&
		    old->parent == read.parent && old->add_load_bias == read.add_load_bias)
			return i;
	}

	/* The kernel keeps an offset in an int. */
	bool is_relative = read.base || read.parent != NO_PARENT;

	if (args->read_count == SNAPSHOT_MAX_PIECES ||
	    (is_relative && (read.offset < INT32_MIN + 8 || read.offset > INT32_MAX - DATA_BUDGET)))
		return NO_PARENT;
	args->reads[args->read_count] = read;
	return args->read_count++;
}

/* The reads that an address may stand for. It has several if it is a choice, and all are made. */
struct places {
	size_t count;
	struct read items[MOST_PLACES];
};

/* NOLINTBEGIN(misc-no-recursion): a value is no deeper than its weight. */

static const char *add_reads(struct compiler *c, const struct site_program *program, ir_ref ref,
			     size_t depth, struct places *out);

/* The functions below return why the kernel cannot get there, or NULL. */
static const char *find_places(struct compiler *c, const struct site_program *program,
			       ir_ref address, size_t depth, struct places *out)
{
	uint64_t offset;
	ir_ref ref = site_program_without_offset(program, address, &offset);
	const struct ir_node *node = &program->code.nodes[ref];
	struct read read = {.parent = NO_PARENT};
	const char *obstacle = NULL;
	size_t first = out->count;

	if (node->op == IR_SELECT) {
		obstacle = find_places(c, program, node->operands[1], depth, out)
				   ?: find_places(c, program, node->operands[2], depth, out);
	} else if (node->op == IR_LOAD && node->size == sizeof(uint64_t)) {
		obstacle = add_reads(c, program, ref, depth + 1, out);
	} else if (node->op == IR_LOAD || node->op == IR_EXTEND) {
		return "tracefs cannot read at an address that is narrower than a pointer";
	} else if (node->op == IR_REGISTER || node->op == IR_CONSTANT ||
		   (node->op == IR_CONTEXT && node->context == CONTEXT_LOAD_BIAS)) {
		read.base =
			node->op == IR_REGISTER ? uprobe_register((uint16_t)node->number) : NULL;
		read.add_load_bias = node->op == IR_CONTEXT && !c->is_fixed;
		if (node->op == IR_CONSTANT)
			offset += node->number;
		if (read.base == uprobe_pc())
			offset -= c->uprobe->shift;
		if ((obstacle = sample_cannot_hold(node)) || out->count == MOST_PLACES)
			return obstacle ?: too_much;
		out->items[out->count++] = read;
	} else if (node->op != IR_FAIL) {
		return "tracefs cannot read at an address with an index register or other "
		       "arithmetic";
	}
	for (size_t i = first; i < out->count; i++)
		out->items[i].offset = (int64_t)((uint64_t)out->items[i].offset + offset);
	return obstacle;
}

/* Adds the reads for a load or a text, and appends the places that a loaded word points to. */
static const char *add_reads(struct compiler *c, const struct site_program *program, ir_ref ref,
			     size_t depth, struct places *out)
{
	const struct ir_node *node = &program->code.nodes[ref];
	size_t first = out->count;
	const char *obstacle = depth > MOST_DEPTH
				       ? too_much
				       : find_places(c, program, node->operands[0], depth, out);

	for (size_t i = first; !obstacle && i < out->count; i++) {
		out->items[i] = (struct read){.parent = add_read(c, out->items[i], node)};
		if (out->items[i].parent == NO_PARENT)
			obstacle = too_much;
	}
	return obstacle;
}

/* NOLINTEND(misc-no-recursion) */

/* Gives each read its slots. False if the kernel would not take them all. */
static bool lay_out(struct compiler *c)
{
	struct fetch_args *args = c->args;
	size_t counts[SLOT_KINDS] =
		{[SLOT_8] = args->register_count, [SLOT_COMM] = args->slots.of[SLOT_COMM]},
	       total = 0;
	char text[TEXT_BUDGET] = "";

	for (size_t i = 0; i < args->read_count; i++) {
		struct read *read = &args->reads[i];

		read->slot = (uint8_t)counts[read->kind];
		read->witness = (uint8_t)counts[SLOT_WITNESS];
		counts[read->kind] += read->count;
		counts[SLOT_WITNESS] += read->witness_count;
	}
	for (size_t kind = 0; kind < SLOT_KINDS; kind++) {
		args->slots.of[kind] = (uint8_t)counts[kind];
		total += counts[kind];
	}
	return total <= FETCH_ARGS_MAX &&
	       counts[SLOT_CHUNK] * chunk_size(c->string_size) <= DATA_BUDGET &&
	       (!args->read_count ||
		fetch_args_print(c->uprobe, &args->slots, c->string_size, text, sizeof(text)));
}

static const char *add_node(void *context, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];
	struct compiler *c = context;
	struct fetch_args before = *c->args;
	const char *reason = NULL;

	if (node->op == IR_REGISTER)
		add_register(c->args, (uint16_t)node->number);
	else if (node->op == IR_LOAD || node->op == IR_TEXT)
		reason = add_reads(c, program, ref, 1, &(struct places){0});
	else if (node->op == IR_CONTEXT && node->context == CONTEXT_COMM)
		c->args->slots.of[SLOT_COMM] = 1;
	else
		return NULL;
	if (!reason && lay_out(c))
		return NULL;
	*c->args = before;
	lay_out(c);
	return reason ?: too_much;
}

/* Strings share the budget. One that is longer than its share is unavailable at that hit. */
static size_t share_of_chunks(struct uprobe *uprobe, size_t string_size)
{
	const struct site_program *program = plan_program(&uprobe->spec->plan);
	size_t strings = 0, wanted = 0;

	for (size_t i = 1; i < program->counts.nodes; i++) {
		if (program->code.nodes[i].op != IR_TEXT)
			continue;
		strings++;
		wanted = MAX(wanted, chunks_for(&program->code.nodes[i], string_size));
	}

	size_t share = strings ? MAX(DATA_BUDGET / chunk_size(string_size) / strings, 1) : 0;

	if (share < wanted || (strings && !uprobe_copies_part_of_word()))
		uprobe->listed->fault_text = "was not captured";
	return share;
}

/*
 * Linux 6.5 to 7.3 is known to let a string keep its room if its pointer cannot be read. Any other
 * kernel has to show that at each hit, which costs two more faults.
 */
static bool is_known_to_keep_room(void)
{
	struct utsname system;
	char *end;

	if (uname(&system) < 0)
		return false;

	unsigned long major = strtoul(system.release, &end, 10);
	unsigned long version = 100 * major + (*end == '.' ? strtoul(end + 1, NULL, 10) : 0);

	return version >= 605 && version <= 703;
}

bool fetch_args_compile(struct uprobe *uprobe, size_t string_size)
{
	struct compiler c = {
		.uprobe = uprobe,
		.args = calloc(1, sizeof(*c.args) + SNAPSHOT_MAX_PIECES * sizeof(struct read)),
		.string_size = string_size,
		.share = share_of_chunks(uprobe, string_size),
		.is_fixed = !object_facts(uprobe_object(uprobe))->position_independent,
	};

	uprobe->args = c.args;
	if (!c.args)
		return false;
	c.args->has_control = !is_known_to_keep_room();
	if (!sample_give_up_values(&uprobe->spec->plan, add_node, &c))
		return false;
	c.args = realloc(c.args, sizeof(*c.args) + c.args->read_count * sizeof(struct read));
	if (c.args)
		uprobe->args = c.args;
	return true;
}

/* ---- Reading ---- */

struct hit {
	const uint8_t *slots[SLOT_KINDS];
	uint32_t last_start; /* of the last string; 0 if witnesses of data prove nothing */
};

static uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* A string argument is a length and a position, of 16 bits each. */
static uint32_t witness_at(const struct hit *hit, size_t index)
{
	uint32_t place;

	memcpy(&place, hit->slots[SLOT_WITNESS] + index * sizeof(place), sizeof(place));
	return place;
}

/* A string that the kernel never got to keeps all the room that was left, the last string's too. */
static bool stopped_short(uint32_t place, uint32_t last_start)
{
	return (place >> 16) + (place & UINT16_MAX) > last_start;
}

/* Returns 0 if the kernel does not show which strings stopped short; zeroes are then unreadable. */
static uint32_t find_last_start(const struct hit *hit, size_t first, bool has_control)
{
	uint32_t last = witness_at(hit, first + has_control), start = last & UINT16_MAX;

	return last >> 16 && (!has_control || stopped_short(witness_at(hit, first), start)) ? start
											    : 0;
}

static bool vouches(const struct hit *hit, const struct read *read, size_t word)
{
	return hit->last_start &&
	       !stopped_short(witness_at(hit, read->witness + word), hit->last_start);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/*
 * Returns how much of a piece was really read from the target. The kernel gives zeroes for a fault,
 * so any other byte proves its page readable.
 */
static size_t readable_size(const struct hit *hit, const struct read *read,
			    const struct piece *piece)
{
	if (read->kind != SLOT_CHUNK)
		return !read->witness_count || piece->bytes[piece->size - 1] ||
				       witness_at(hit, read->witness) >> 16
			       ? piece->size
			       : 0;

	size_t in_page = piece->runtime_address % page_size();
	size_t first = MIN(piece->size, page_size() - in_page);
	size_t rest = piece->size - first;

	if (is_zero(piece->bytes, first) &&
	    !vouches(hit, read, in_page < 7 ? WORD_TO_END : WORD_TO_START))
		return 0;
	if (rest && is_zero(piece->bytes + first, rest) && !vouches(hit, read, WORD_TO_END))
		return uprobe_copies_part_of_word() ? first : align_down(first, 8);
	return piece->size;
}

static uint64_t base_of(const struct read *read, const struct snapshot *snapshot)
{
	const struct uprobe *uprobe = snapshot->uprobe;

	if (read->parent != NO_PARENT)
		return word_at(snapshot->pieces[read->parent].bytes);
	if (read->base)
		return read->base == uprobe_pc() ? snapshot->pc
						 : snapshot->registers[read->base->sample_bit];
	return read->add_load_bias ? snapshot->pc - uprobe->shift - uprobe->spec->link_address : 0;
}

bool fetch_args_read(const struct slot_counts *slots, size_t string_size, const uint8_t *data,
		     size_t size, struct snapshot *snapshot)
{
	const struct fetch_args *args = snapshot->uprobe->args;
	struct hit hit = {0};
	size_t used = 0;

	for (size_t kind = 0; kind < SLOT_KINDS; kind++) {
		hit.slots[kind] = data + MIN(used, size);
		used += slots->of[kind] * slot_size(kind, string_size);
	}
	if (!args ||
	    used + (slots->of[SLOT_CHUNK] ? (1U + args->has_control) * sizeof(uint32_t) : 0) > size)
		return false;
	if (slots->of[SLOT_COMM])
		memcpy(&snapshot->comm_place, hit.slots[SLOT_COMM], sizeof(snapshot->comm_place));
	if (slots->of[SLOT_CHUNK])
		hit.last_start = find_last_start(&hit, slots->of[SLOT_WITNESS], args->has_control);
	for (size_t i = 0; i < args->register_count; i++)
		snapshot->registers[uprobe_register(args->registers[i])->sample_bit] =
			word_at(data + 8 * i);
	for (size_t i = 0; i < args->read_count; i++) {
		const struct read *read = &args->reads[i];
		size_t each = slot_size(read->kind, string_size);
		struct piece *piece = &snapshot->pieces[i];

		*piece = (struct piece){base_of(read, snapshot) + (uint64_t)read->offset,
					hit.slots[read->kind] + read->slot * each,
					read->count * each};
		/* Past an unreadable pointer, the kernel leaves an earlier hit's data. */
		piece->size = read->parent == NO_PARENT || snapshot->pieces[read->parent].size
				      ? readable_size(&hit, read, piece)
				      : 0;
	}
	snapshot->piece_count = args->read_count;
	return true;
}
