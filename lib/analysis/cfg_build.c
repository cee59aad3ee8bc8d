#include "analysis/cfg_build.h"

#include "analysis/cfg.h"

#include "analysis/cfg_loops.h"
#include "analysis/code_walk.h"
#include "analysis/function_exits.h"
#include "base/cursor.h"
#include "base/ranges.h"
#include "elf/pointers.h"

#define MOST_NODES (1 << 20)

/* The address of what may be a jump table. */
struct table {
	uint64_t link_address;
	uint32_t node; /* the node that takes the address */
	bool is_claimed;
};

struct builder {
	struct cfg *graph;
	struct binary_functions *functions;
	VEC(struct table) tables; /* in the order of their nodes */
	uint8_t *is_target;	  /* for each node, whether a jump leads to it */
	bool failed;
};

/* What the C and C++ libraries declare as never returning. */
static const char *const final_functions[] = {
	"abort",	  "exit",	 "_exit",	  "__assert_fail",   "__stack_chk_fail",
	"__chk_fail",	  "longjmp",	 "siglongjmp",	  "__longjmp_chk",   "pthread_exit",
	"_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "_ZSt9terminatev",
};

/* ---- Nodes ---- */

static void add_node(struct builder *b, const struct instruction *instruction)
{
	struct cfg *graph = b->graph;
	uint32_t number = (uint32_t)graph->nodes.count;
	struct node node = {.link_address = instruction->address,
			    .target = instruction->target,
			    .kind = instruction->kind,
			    .length = instruction->length,
			    .is_packed = flow_is_packed(instruction)};
	uint64_t table = instruction->near ? instruction->reference : 0;
	struct fetch to;

	if (node.kind == INSTRUCTION_JUMP_INDIRECT && flow_jump_target(instruction, &to) &&
	    to.base == FETCH_NO_REGISTER)
		table = (uint64_t)to.offset;
	if (node.kind == INSTRUCTION_CALL_INDIRECT)
		node.target = instruction->near;
	inline_tree_position(&graph->tree, node.link_address, &node.line, &node.column);
	b->failed |= !vec_push(&graph->nodes, node) ||
		     (table && !vec_push(&b->tables, (struct table){table, number, false}));
}

/* Adds a node for each instruction. Returns false if the code cannot be decoded. */
static bool add_nodes(struct builder *b)
{
	struct cfg *graph = b->graph;
	AUTO_VEC VEC(struct code_range) ranges = {0};
	uint64_t done = 0;

	vec_each(piece, &graph->tree.pieces)
		if (piece->copy == 0)
			b->failed |= !vec_push(&ranges, piece->range);
	ranges_sort(&ranges);
	vec_each(range, &ranges) {
		AUTO_WALK struct code_walk walk;
		struct instruction instruction;

		b->failed |= !code_walk_start(&walk, b->functions, *range);
		while (!b->failed && graph->nodes.count < MOST_NODES &&
		       code_walk_next(&walk, &instruction))
			add_node(b, &instruction);
		if (b->failed || walk.failed || range->start < done ||
		    graph->nodes.count == MOST_NODES)
			return false;
		done = range->end;
	}
	graph->count = (uint32_t)graph->nodes.count + 1;
	for (size_t i = 0; i < 2; i++)
		b->failed |=
			!vec_push(&graph->nodes, (struct node){.kind = INSTRUCTION_JUMP_INDIRECT});
	return !b->failed;
}

/* Gives each node its copy and its exit. An inner copy comes after those around it, and so wins. */
static void attribute_nodes(struct cfg *graph)
{
	struct node *nodes = graph->nodes.items;

	vec_each(piece, &graph->tree.pieces)
		for (uint32_t i = piece->copy ? cfg_node_at(graph, piece->range.start) : NO_NODE;
		     i < graph->count - 1 && nodes[i].link_address < piece->range.end; i++)
			nodes[i].copy = piece->copy;
	vec_each(exit, &graph->function->exits) {
		uint32_t node = cfg_node_at(graph, exit->link_address);

		if (node != NO_NODE && exit->kind != EXIT_LOOP)
			nodes[node].exit = exit;
	}
}

/* ---- Calls that never return ---- */

static bool is_final_slot(struct object *object, uint64_t slot)
{
	const struct function_slot *slots;
	size_t count;

	object_function_slots(object, &slots, &count, NULL);
	for (size_t i = 0; i < count; i++) {
		const char *name = slots[i].link_address == slot ? slots[i].symbol : NULL;

		for (size_t j = 0; name && j < ARRAY_SIZE(final_functions); j++)
			if (!strcmp(name, final_functions[j]))
				return true;
		if (name)
			return starts_with(name, "_ZSt") && strstr(name, "__throw_");
	}
	return false;
}

/* The word that a PLT entry jumps through, or 0. */
static uint64_t slot_of_stub(const struct binary_functions *functions, uint64_t at)
{
	struct address_halves halves = {0};
	struct instruction one;
	size_t size;
	const uint8_t *code = object_bytes(functions->object, at, &size);

	if (!code || !flow_is_stub(functions->decoder, code, size))
		return 0;
	for (; functions_decode(functions, at, &one); at += one.length) {
		decode_in_sequence(&halves, &one);
		if (one.near && !one.reference)
			return one.near;
		if (one.kind == INSTRUCTION_JUMP_INDIRECT)
			break;
	}
	return 0;
}

static bool has_no_way_back(struct builder *b, uint64_t function, bool follows_tails)
{
	const struct binary_function *callee = functions_get(b->functions, function, 0);

	b->failed |= !callee;
	if (!callee || callee->problem)
		return false;
	vec_each(exit, &callee->exits)
		if (exit->kind != EXIT_LOOP && (exit->kind != EXIT_TAIL || !follows_tails ||
						!has_no_way_back(b, exit->target, false)))
			return false;
	return true;
}

static bool never_returns(struct builder *b, const struct node *call)
{
	struct object *object = b->functions->object;
	bool is_direct = call->kind == INSTRUCTION_CALL;
	uint64_t callee = call->target;
	uint64_t slot = is_direct ? slot_of_stub(b->functions, callee) : callee;

	if (slot && is_final_slot(object, slot))
		return true;
	if (slot && !object_pointer_at(object, slot, &callee))
		return false;
	return callee && has_no_way_back(b, callee, true);
}

/* ---- Edges ---- */

static void add_edge(struct builder *b, uint32_t from, uint32_t to)
{
	if (to != NO_NODE)
		b->failed |= !vec_push(&b->graph->edges, (struct edge){from, to});
}

/*
 * Adds an edge for each entry of a jump table. Entries are addresses or distances, and the table
 * ends where they stop making sense.
 */
static size_t add_cases(struct builder *b, uint32_t from, const struct table *table)
{
	const struct node *taker = &b->graph->nodes.items[table->node];
	size_t size = 0, count = 0;
	size_t width =
		taker->kind == INSTRUCTION_JUMP_INDIRECT ? sizeof(uint64_t) : sizeof(int32_t);
	const uint8_t *bytes = object_bytes(b->functions->object, table->link_address, &size);

	vec_each(other, &b->tables)
		if (other->link_address > table->link_address)
			size = MIN(size, other->link_address - table->link_address);

	struct cursor entries = cursor_over(bytes, bytes ? size : 0, HOST_BIG_ENDIAN);

	for (;; count++) {
		uint64_t target = (uint64_t)cursor_signed(&entries, width) +
				  (width == sizeof(uint64_t) ? 0 : table->link_address);
		uint32_t to = entries.failed ? NO_NODE : cfg_node_at(b->graph, target);

		if (to == NO_NODE || b->graph->edges.count > 8 * MOST_NODES)
			return count;
		add_edge(b, from, to);
		b->is_target[to] = true;
	}
}

/*
 * A switch uses the last table whose address the code takes before the jump, unless an earlier jump
 * has claimed that table.
 */
static void add_switch(struct builder *b, uint32_t jump, uint32_t since)
{
	struct node *node = &b->graph->nodes.items[jump];

	for (size_t i = b->tables.count; i-- > 0 && b->tables.items[i].node >= since;) {
		struct table *table = &b->tables.items[i];

		if (table->node <= jump && add_cases(b, jump, table)) {
			table->is_claimed = true;
			node->exit = NULL;
			return;
		}
	}
	node->is_guessed = true;
	add_edge(b, jump, b->graph->count - 1);
}

/* After a call that never returns comes padding, or code that only a jump leads to. */
static bool runs_on(struct builder *b, uint32_t number)
{
	const struct node *node = &b->graph->nodes.items[number], *next = node + 1;

	if (next->link_address != node->link_address + node->length)
		return false;
	if (node->kind == INSTRUCTION_CALL || node->kind == INSTRUCTION_CALL_INDIRECT)
		return (!b->is_target[number + 1] && next->kind != INSTRUCTION_NOP) ||
		       !never_returns(b, node);
	return node->kind != INSTRUCTION_JUMP && node->kind != INSTRUCTION_JUMP_INDIRECT &&
	       node->kind != INSTRUCTION_RETURN && node->kind != INSTRUCTION_HALT &&
	       node->kind != INSTRUCTION_BREAKPOINT;
}

static void add_jumps(struct builder *b)
{
	struct cfg *graph = b->graph;

	for (uint32_t i = 0, since = 0; i < graph->count - 1; i++) {
		const struct node *node = &graph->nodes.items[i];
		uint32_t to = node->kind == INSTRUCTION_JUMP || node->kind == INSTRUCTION_BRANCH
				      ? cfg_node_at(graph, node->target)
				      : NO_NODE;

		add_edge(b, i, to);
		if (to != NO_NODE)
			b->is_target[to] = true;
		if (node->kind == INSTRUCTION_JUMP_INDIRECT && (!node->exit || node->exit->guard)) {
			add_switch(b, i, since);
			since = i + 1;
		}
	}
}

/*
 * Adds the edges from one instruction to the next. A jump without a table may lead to any case of
 * an unclaimed table, and to any code that nothing else leads to.
 */
static void add_steps(struct builder *b)
{
	struct cfg *graph = b->graph;
	uint32_t hub = graph->count - 1;
	bool has_guess = false, is_entered = false;

	vec_each(node, &graph->nodes)
		has_guess |= node->is_guessed;
	vec_each(table, &b->tables)
		if (has_guess && !table->is_claimed)
			add_cases(b, hub, table);
	for (uint32_t i = 0; i < hub; i++) {
		enum instruction_kind kind = graph->nodes.items[i].kind;

		is_entered |= b->is_target[i] || i == graph->start;
		if (!is_entered && (kind == INSTRUCTION_NOP || kind == INSTRUCTION_BREAKPOINT))
			continue;
		if (!is_entered && has_guess)
			add_edge(b, hub, i);
		is_entered = runs_on(b, i);
		if (is_entered)
			add_edge(b, i, i + 1);
	}
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

static bool link_edges(struct cfg *graph)
{
	struct node *nodes = graph->nodes.items;
	struct edge last = {NO_NODE, NO_NODE};

	vec_sort(&graph->edges, compare_edges);
	vec_keep(edge, &graph->edges, compare_edges(edge, &last) && (last = *edge, true));
	graph->incoming = calloc(graph->edges.count + 1, sizeof(*graph->incoming));
	if (!graph->incoming)
		return false;
	vec_each(edge, &graph->edges) {
		nodes[edge->from + 1].first_out++;
		nodes[edge->to].first_in++;
	}
	for (uint32_t i = 1; i <= graph->count; i++) {
		nodes[i].first_out += nodes[i - 1].first_out;
		nodes[i].first_in += nodes[i - 1].first_in;
	}
	for (uint32_t i = (uint32_t)graph->edges.count; i-- > 0;)
		graph->incoming[--nodes[graph->edges.items[i].to].first_in] = i;
	return true;
}

static void connect(struct builder *b)
{
	struct cfg *graph = b->graph;
	AUTO_FREE uint8_t *is_target = calloc(graph->nodes.count, sizeof(*is_target));

	b->is_target = is_target;
	b->failed |= !is_target;
	if (b->failed)
		return;
	attribute_nodes(graph);
	add_jumps(b);
	add_steps(b);
	b->failed = b->failed || !link_edges(graph) || !cfg_find_loops(graph);
}

bool cfg_build(struct cfg *graph, struct binary_functions *functions)
{
	struct builder b = {.graph = graph, .functions = functions};
	struct code_range first = graph->tree.pieces.items[0].range;

	graph->start = NO_NODE;
	graph->function = functions_get(functions, first.start, first.end - first.start);
	if (!graph->function)
		return false;
	if (add_nodes(&b))
		graph->start = cfg_node_at(graph, first.start);
	if (graph->start != NO_NODE)
		connect(&b);
	vec_free(&b.tables);
	return !b.failed;
}
