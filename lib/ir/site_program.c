#include "ir/site_program.h"

#include "base/shared.h"

#define ON_HOST (TRAIT_HOST_ONLY | TRAIT_HOST_KNOWS)

static const struct ir_node no_nodes[1];

const struct site_program empty_site_program = {.code = {no_nodes, ""},
						.counts = {.is_plain = true}};

/* ---- Copying values from one program to another ---- */

struct copier {
	struct ir_code code;
	struct ir *to;
	ir_rewriter *rewrite; /* or NULL */
	void *context;
	const struct site_program *from; /* for `rewrite` */
	ir_ref *copies;			 /* of the nodes that are done; or NULL */
};

static ir_ref copy_value(const struct copier *copier, ir_ref ref);

/* NOLINTNEXTLINE(misc-no-recursion): a value is no deeper than its weight. */
static ir_ref copy_node(const struct copier *copier, struct ir_node node)
{
	const struct copier verbatim = {.code = copier->code, .to = copier->to};

	if (node.op == IR_FAIL)
		return ir_fail(copier->to, "%s", ir_text_of(copier->code, &node));
	if (node.op == IR_LITERAL)
		return ir_literal(copier->to, ir_text_of(copier->code, &node),
				  ir_literal_size(&node));
	for (size_t i = 0; i < ARRAY_SIZE(node.operands); i++)
		node.operands[i] = copy_value(node.op == IR_ENTRY && i == 0 ? &verbatim : copier,
					      node.operands[i]);
	return ir_add(copier->to, node);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static ir_ref copy_value(const struct copier *copier, ir_ref ref)
{
	if (!ref || (copier->copies && copier->copies[ref]))
		return ref ? copier->copies[ref] : IR_NONE;

	ir_ref copy = copier->rewrite
			      ? copier->rewrite(copier->context, copier->to, copier->from, ref)
			      : IR_NONE;

	if (!copy)
		copy = copy_node(copier, copier->code.nodes[ref]);
	if (copier->copies)
		copier->copies[ref] = copy;
	return copy;
}

ir_ref site_program_copy_value(const struct site_program *from, ir_ref ref, struct ir *to)
{
	return copy_value(&(struct copier){.code = from->code, .to = to}, ref);
}

/* Appends a copy of a field to `to`, as a member of `parent`. */
static void copy_field(const struct copier *copier, const struct field *field,
		       const struct label *labels, uint16_t parent)
{
	struct ir *to = copier->to;
	uint16_t number =
		ir_add_field(to, parent,
			     (struct field_form){copier->code.texts + field->name, field->type,
						 field->size, copy_value(copier, field->value)});

	for (size_t i = 0; i < field->label_count; i++)
		ir_add_label(to, labels[field->first_label + i].value,
			     copier->code.texts + labels[field->first_label + i].name);
	if (to->out_of_memory)
		return;
	to->fields.items[number].role = field->role;
	to->fields.items[number].entry = field->entry;
}

static void copy_lookups(const struct copier *copier, const struct lookup *lookups, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ir_note_lookup(copier->to, lookups[i].use, lookups[i].outcome,
			       copier->code.texts + lookups[i].reason);
}

void site_program_reopen(const struct site_program *from, ir_rewriter *rewrite, void *context,
			 struct ir *to)
{
	AUTO_FREE ir_ref *copies = calloc(from->counts.nodes + 1, sizeof(*copies));
	const struct copier copier = {from->code, to, rewrite, context, from, copies};

	for (size_t i = 0; i < from->counts.fields; i++)
		copy_field(&copier, &from->fields[i], from->labels, from->fields[i].parent);
	copy_lookups(&copier, from->lookups, from->counts.lookups);
	to->filter = copy_value(&copier, from->counts.filter);
	to->entry_count = from->counts.entry_count;
}

/* ---- Putting a program in order ---- */

static void copy_fields_of_role(const struct copier *copier, const struct ir *ir,
				enum field_role role, uint16_t *origins)
{
	for (uint16_t i = 0; i < ir->fields.count && !copier->to->out_of_memory; i++) {
		if (ir->fields.items[i].role != role)
			continue;
		origins[copier->to->fields.count] = i;
		copy_field(copier, &ir->fields.items[i], ir->labels.items, NO_FIELD);
	}
}

/* The members of each field come together, after those of the fields before it. */
static void copy_members(const struct copier *copier, const struct ir *ir, uint16_t *origins)
{
	struct ir *to = copier->to;

	for (uint16_t parent = 0; ir->member_count && parent < to->fields.count; parent++) {
		uint16_t first = (uint16_t)to->fields.count;

		for (uint16_t i = 0; i < ir->fields.count && !to->out_of_memory; i++) {
			if (ir->fields.items[i].parent != origins[parent])
				continue;
			origins[to->fields.count] = i;
			copy_field(copier, &ir->fields.items[i], ir->labels.items, parent);
		}
		to->fields.items[parent].member_count = (uint16_t)(to->fields.count - first);
		to->fields.items[parent].first_member = to->fields.count > first ? first : 0;
	}
}

/* Names lie among the texts in the order in which they were given. */
static int compare_labels(const void *a, const void *b)
{
	const struct label *left = a, *right = b;

	return COMPARE(left->value, right->value) ?: COMPARE(left->name, right->name);
}

/*
 * Copies what is used, in an order that depends on nothing else. So equal programs are equal bytes.
 */
static void put_in_order(const struct ir *ir, struct ir *to)
{
	AUTO_FREE ir_ref *copies = calloc(ir->nodes.count + 1, sizeof(*copies));
	AUTO_FREE uint16_t *origins = calloc(ir->fields.count + 1, sizeof(*origins));
	const struct copier copier = {
		.code = {ir->nodes.items, (const char *)ir->texts.items},
		.to = to,
		.copies = copies,
	};

	to->out_of_memory = ir->out_of_memory || !origins;
	if (to->out_of_memory)
		return;
	ir_keep_text(to, "", 0);
	copy_fields_of_role(&copier, ir, FIELD_SHOWN, origins);
	copy_members(&copier, ir, origins);
	copy_fields_of_role(&copier, ir, FIELD_ENTRY_VALUE, origins);
	copy_fields_of_role(&copier, ir, FIELD_OWN, origins);
	copy_lookups(&copier, ir->lookups.items, ir->lookups.count);
	to->filter = copy_value(&copier, ir->filter);
	vec_each(field, &to->fields)
		if (field->label_count && !to->out_of_memory)
			qsort(&to->labels.items[field->first_label], field->label_count,
			      sizeof(struct label), compare_labels);
}

/* ---- The split between the hit and the host ---- */

struct splitter {
	struct ir_node *nodes;
	ir_ref captures[PLAN_MAX_CAPTURES];
	size_t room; /* how many captures there may be */
	struct program_counts *counts;
};

static void capture(struct splitter *s, ir_ref ref)
{
	struct ir_node *node = &s->nodes[ref];

	if (s->counts->captures >= s->room)
		return;
	s->captures[s->counts->captures++] = ref;
	if (!node->capture)
		node->capture = (uint16_t)s->counts->captures;
	s->counts->may_fail |= node->traits & TRAIT_MAY_FAIL;
}

/* The host checks each value that a hit has taken from the entry against its own copy. */
/* NOLINTNEXTLINE(misc-no-recursion): a value is no deeper than its weight. */
static void capture_entries(struct splitter *s, ir_ref ref)
{
	const struct ir_node *node = &s->nodes[ref];

	if (node->op == IR_ENTRY && !node->capture)
		capture(s, ref);
	for (size_t i = 0; i < ARRAY_SIZE(node->operands) && node->op != IR_ENTRY; i++)
		if (s->nodes[node->operands[i]].traits & TRAIT_USES_ENTRY)
			capture_entries(s, node->operands[i]);
}

/*
 * A capture is only as good as all the entry values in it. So the host makes the choices around
 * them, or a value on a side that is not taken could spoil the result.
 */
static bool is_left_to_host(const struct ir_node *node)
{
	return node->traits & ON_HOST || (node->traits & TRAIT_USES_ENTRY &&
					  (node->op == IR_SELECT || node->op == IR_COMPARE ||
					   node->op == IR_ARITHMETIC || node->op == IR_EXTEND));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void split(struct splitter *s, ir_ref ref)
{
	const struct ir_node *node = &s->nodes[ref];

	if (!ref || node->capture || node->op == IR_FAIL || node->op == IR_CONSTANT ||
	    node->op == IR_LITERAL || node->op == IR_ENTRY)
		return;
	if (is_left_to_host(node)) {
		for (size_t i = 0; i < ARRAY_SIZE(node->operands); i++)
			split(s, node->operands[i]);
		return;
	}
	if (node->traits & TRAIT_USES_ENTRY)
		capture_entries(s, ref);
	capture(s, ref);
}

static bool is_plain_word(const struct splitter *s, const struct field *field)
{
	const struct ir_node *node = &s->nodes[field->value];

	return field->value && node->op != IR_FAIL && !field->label_count &&
	       !(node->traits & (ON_HOST | TRAIT_TEXT | TRAIT_USES_ENTRY)) &&
	       field->role != FIELD_ENTRY_VALUE &&
	       (field->type != SDTRACE_TYPE_FLOAT || field->size == sizeof(double));
}

/*
 * In a plain program even a constant or a repeat is captured, so that the reader only copies words.
 */
static void split_all(struct splitter *s, const struct ir *ir)
{
	struct program_counts *counts = s->counts;

	counts->is_plain = !ir->filter;
	vec_each(field, &ir->fields)
		counts->is_plain = counts->is_plain && is_plain_word(s, field);
	s->room = PLAN_MAX_CAPTURES - PLAN_OWN_FIELDS;
	split(s, ir->filter);
	vec_each(field, &ir->fields) {
		if (field->role == FIELD_SHOWN)
			counts->shown++;
		if (field->role == FIELD_OWN)
			s->room = PLAN_MAX_CAPTURES;
		(counts->is_plain ? capture : split)(s, field->value);
	}
}

static bool add_needs(void *needs, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];

	if (node->op == IR_RETURN_STATE)
		*(uint32_t *)needs |= NEEDS_RETURN_TABLE;
	else if (node->op == IR_ENTRY || node->op == IR_SAVE)
		*(uint32_t *)needs |= NEEDS_SAVED_VALUES;
	else if (node->op == IR_CONTEXT && node->context > CONTEXT_TID)
		*(uint32_t *)needs |= node->context == CONTEXT_ERRNO ? NEEDS_ERRNO : NEEDS_KERNEL;
	return true;
}

/* ---- The block ---- */

static size_t block_size(const struct program_counts *counts)
{
	return sizeof(*counts) + counts->nodes * sizeof(struct ir_node) +
	       counts->labels * sizeof(struct label) + counts->fields * sizeof(struct field) +
	       counts->lookups * sizeof(struct lookup) + counts->captures * sizeof(ir_ref) +
	       counts->text_bytes;
}

_Static_assert(offsetof(struct site_program, arrays) ==
		       offsetof(struct site_program, counts) + sizeof(struct program_counts),
	       "the arrays follow the counts");

static struct site_program *allocate(const struct program_counts *counts)
{
	struct site_program *program =
		shared_new(offsetof(struct site_program, counts) + counts->size);

	if (!program)
		return NULL;
	*program = (struct site_program){.counts = *counts};
	program->code.nodes = (const struct ir_node *)program->arrays;
	program->labels = (const struct label *)(program->code.nodes + counts->nodes);
	program->fields = (const struct field *)(program->labels + counts->labels);
	program->lookups = (const struct lookup *)(program->fields + counts->fields);
	program->captures = (const ir_ref *)(program->lookups + counts->lookups);
	program->code.texts = (const char *)(program->captures + counts->captures);
	return program;
}

static void *put_array(void *at, const void *items, size_t count, size_t item_size)
{
	return count ? mempcpy(at, items, count * item_size) : at;
}

struct site_program *site_program_finish(const struct ir *ir)
{
	AUTO_IR struct ir ordered = {0};

	put_in_order(ir, &ordered);
	if (ordered.out_of_memory ||
	    (!ordered.nodes.count && !vec_push(&ordered.nodes, no_nodes[0])))
		return NULL;

	struct program_counts counts = {
		.nodes = (uint32_t)ordered.nodes.count,
		.labels = (uint32_t)ordered.labels.count,
		.fields = (uint32_t)ordered.fields.count,
		.lookups = (uint32_t)ordered.lookups.count,
		.text_bytes = (uint32_t)ordered.texts.count,
		.entry_count = (uint16_t)ir->entry_count,
		.filter = ordered.filter,
	};
	struct splitter splitter;

	splitter.nodes = ordered.nodes.items;
	splitter.counts = &counts;
	split_all(&splitter, &ordered);
	counts.size = (uint32_t)block_size(&counts);

	struct site_program *program = allocate(&counts);

	if (!program)
		return NULL;

	void *at = put_array(program->arrays, splitter.nodes, counts.nodes, sizeof(struct ir_node));

	at = put_array(at, ordered.labels.items, counts.labels, sizeof(struct label));
	at = put_array(at, ordered.fields.items, counts.fields, sizeof(struct field));
	at = put_array(at, ordered.lookups.items, counts.lookups, sizeof(struct lookup));
	at = put_array(at, splitter.captures, counts.captures, sizeof(ir_ref));
	put_array(at, ordered.texts.items, counts.text_bytes, 1);
	site_program_visit_captures(program, add_needs, &program->counts.needs);
	return program;
}

struct site_program *site_program_from_block(const void *block, size_t size)
{
	struct program_counts counts;

	if (size < sizeof(counts))
		return NULL;
	memcpy(&counts, block, sizeof(counts));

	struct site_program *program =
		counts.size == size && block_size(&counts) == size ? allocate(&counts) : NULL;

	if (program)
		memcpy(program->arrays, (const char *)block + sizeof(counts),
		       size - sizeof(counts));
	return program;
}

/* ---- Reading a program ---- */

/* NOLINTNEXTLINE(misc-no-recursion): a value is no deeper than its weight. */
bool site_program_visit(const struct site_program *program, ir_ref ref, node_visitor *visit,
			void *context)
{
	const struct ir_node *node = &program->code.nodes[ref];

	if (!ref)
		return true;
	for (size_t i = node->op == IR_ENTRY; i < ARRAY_SIZE(node->operands); i++)
		if (!site_program_visit(program, node->operands[i], visit, context))
			return false;
	return visit(context, program, ref);
}

bool site_program_visit_captures(const struct site_program *program, node_visitor *visit,
				 void *context)
{
	for (size_t i = 0; i < program->counts.captures; i++)
		if (!site_program_visit(program, program->captures[i], visit, context))
			return false;
	return true;
}

ir_ref site_program_without_offset(const struct site_program *program, ir_ref ref, uint64_t *offset)
{
	const struct ir_node *node = &program->code.nodes[ref];
	const struct ir_node *amount = &program->code.nodes[node->operands[1]];
	bool is_sum = node->op == IR_ARITHMETIC && node->how == IR_ADD &&
		      !ir_is_host_operation(node) && amount->op == IR_CONSTANT;

	*offset = is_sum ? amount->number : 0;
	return is_sum ? node->operands[0] : ref;
}

const char *field_label(const struct site_program *program, const struct field *field,
			uint64_t value)
{
	const struct label *labels = program->labels + field->first_label;
	size_t low = 0, high = field->label_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (labels[middle].value < value)
			low = middle + 1;
		else
			high = middle;
	}
	return low < field->label_count && labels[low].value == value
		       ? program->code.texts + labels[low].name
		       : NULL;
}
