#include "ir/interpreter.h"

#include "base/cursor.h"
#include "ir/operators.h"

#define PAGE UINT64_C(4096) /* no machine has a smaller one */

static struct ir_value word_value(uint64_t word)
{
	return (struct ir_value){.word = word};
}

static struct ir_value failure(enum fault fault, uint64_t word)
{
	return (struct ir_value){.word = word, .fault = fault};
}

static struct ir_value text_value(struct ir_text text)
{
	return (struct ir_value){text.size, text.data, FAULT_NONE, text.is_cut};
}

static struct ir_text text_of(struct ir_value value)
{
	return (struct ir_text){value.data, value.word, value.is_cut};
}

/* Takes over memory from malloc(). Returns it, or NULL if it is NULL or cannot be kept. */
static char *keep(struct evaluation *e, char *text)
{
	if (text && vec_push(&e->texts, text))
		return text;
	free(text);
	return NULL;
}

void evaluation_free(struct evaluation *evaluation)
{
	vec_each(text, &evaluation->texts)
		free(*text);
	vec_free(&evaluation->texts);
}

/* Cuts a string of ours at the string size. */
static struct ir_value own_text(const struct evaluation *e, char *text)
{
	if (!text)
		return failure(FAULT_MEMORY, 0);

	size_t size = strnlen(text, e->string_size);
	bool is_cut = text[size];

	text[size] = '\0';
	return text_value((struct ir_text){text, size, is_cut});
}

/* ---- Memory ---- */

static struct ir_value load(const struct evaluation *e, const struct ir_node *node,
			    uint64_t address)
{
	uint8_t bytes[sizeof(uint64_t)];
	struct cursor loaded = cursor_over(bytes, sizeof(bytes), HOST_BIG_ENDIAN);

	if (e->hit->read(e->hit->context, address, bytes, node->size) != node->size)
		return failure(FAULT_ADDRESS, address);
	return word_value(extend(cursor_unsigned(&loaded, node->size), node->size,
				 node->kinds[0] == IR_SIGNED));
}

/*
 * Reads one unit more than the string size, which shows whether the text is cut. It goes page by
 * page, so that a short string costs no more than its own pages.
 */
static struct ir_value read_text(struct evaluation *e, const struct ir_node *node, uint64_t address,
				 uint64_t length)
{
	static const char nul[sizeof(uint32_t)];
	size_t unit = node->size, most = e->string_size * unit;
	size_t limit = MIN(length, e->string_size + 1) * unit, got = 0, size = 0;
	char *data = keep(e, malloc(limit + 1));
	bool is_readable = true;

	if (!data)
		return failure(FAULT_MEMORY, 0);
	while (size < limit) {
		if (got >= size + unit) {
			if (node->ends_at_nul && !memcmp(data + size, nul, unit))
				break;
			size += unit;
		} else if (is_readable) {
			size_t wanted = MIN(limit - got, PAGE - (address + got) % PAGE);
			size_t count =
				e->hit->read(e->hit->context, address + got, data + got, wanted);

			is_readable = count == wanted;
			got += count;
		} else if (size < most || unit > 1) {
			return failure(FAULT_ADDRESS, address + size);
		} else {
			size = limit;
		}
	}
	data[MIN(size, most)] = '\0';
	return text_value((struct ir_text){data, MIN(size, most), size > most});
}

/* ---- What a hit or the host knows of its own accord ---- */

static struct ir_value context_at_hit(struct evaluation *e, enum ir_context context)
{
	const struct capture_source *hit = e->hit;
	char comm[COMM_SIZE] = "";
	uint64_t word = 0;

	if (context == CONTEXT_LOAD_BIAS)
		return word_value(hit->load_bias);
	if (context == CONTEXT_THREAD_POINTER)
		return word_value(hit->thread_pointer);
	if (!hit->thread_value || !hit->thread_value(hit->context, context, &word, comm))
		return failure(context == CONTEXT_ERRNO ? FAULT_NO_ERRNO : FAULT_ELSEWHERE, 0);
	return context == CONTEXT_COMM ? own_text(e, keep(e, strndup(comm, COMM_SIZE - 1)))
				       : word_value(word);
}

static struct ir_value context_on_host(const struct host_source *host, enum ir_context context)
{
	if (context == CONTEXT_PID || context == CONTEXT_TID)
		return word_value((uint64_t)(context == CONTEXT_PID ? host->pid : host->tid));
	if (context == CONTEXT_DURATION)
		return host->duration ? word_value(*host->duration) : failure(FAULT_NO_ENTRY, 0);
	return failure(FAULT_ELSEWHERE, 0);
}

static struct ir_value entry_on_host(const struct host_source *host, const struct ir_node *node)
{
	return host->entries ? host->entries[node->number] : failure(FAULT_NO_ENTRY, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): a value is no deeper than its weight. */
static struct ir_value entry_at_hit(struct evaluation *e, const struct ir_node *node)
{
	if (e->is_early || !node->operands[1])
		return failure(FAULT_ELSEWHERE, 0);

	struct ir_value value = evaluate(e, node->operands[1]);

	return value.fault || e->hit->find_saved(e->hit->context, value.word, &value.word)
		       ? value
		       : failure(FAULT_NOT_SAVED, 0);
}

struct entry_check {
	const struct host_source *host;
	struct ir_value failure;
};

/* What the target has saved may be from an earlier call, so only the host's pairing counts. */
static bool entry_is_right(void *context, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];
	struct entry_check *check = context;

	if (node->op != IR_ENTRY)
		return true;

	struct ir_value truth = entry_on_host(check->host, node);
	const struct ir_value *used =
		node->capture ? &check->host->captures[node->capture - 1] : NULL;

	if (truth.fault)
		check->failure = truth;
	else if (!used || used->fault || used->word != truth.word)
		check->failure = failure(FAULT_NOT_SAVED, 0);
	return !check->failure.fault;
}

static struct ir_value captured(const struct evaluation *e, ir_ref ref)
{
	const struct ir_node *node = &e->program->code.nodes[ref];
	struct entry_check check = {.host = e->host};

	if (node->traits & TRAIT_USES_ENTRY &&
	    !site_program_visit(e->program, ref, entry_is_right, &check))
		return check.failure;
	return e->host->captures[node->capture - 1];
}

/* ---- Operations ---- */

static struct ir_value match(const struct ir_node *node, struct ir_value a, struct ir_value b)
{
	enum verdict verdict =
		(node->is_glob ? text_matches : texts_are_equal)(text_of(a), text_of(b));

	return verdict == VERDICT_UNKNOWN ? failure(FAULT_CUT, 0) : word_value(verdict);
}

static struct ir_value to_utf8(struct evaluation *e, const struct ir_node *node,
			       struct ir_value wide)
{
	/* No unit gives more than twice its bytes. */
	size_t most = MIN(e->string_size, 2 * wide.word);
	char *out = keep(e, malloc(most + 1));

	return out ? text_value(text_to_utf8(text_of(wide), node->size, out, most))
		   : failure(FAULT_MEMORY, 0);
}

/* A text's length comes before its address. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static struct ir_value text_at_hit(struct evaluation *e, const struct ir_node *node)
{
	struct ir_value length =
		node->operands[1] ? evaluate(e, node->operands[1]) : word_value(INT64_MAX);

	if (length.fault)
		return length;
	if (node->kinds[1] == IR_SIGNED && (int64_t)length.word < 0)
		return failure(FAULT_LENGTH, length.word);

	struct ir_value address = evaluate(e, node->operands[0]);

	return address.fault ? address : read_text(e, node, address.word, length.word);
}

/* The operands have not failed. */
static struct ir_value apply(struct evaluation *e, const struct ir_node *node, struct ir_value a,
			     struct ir_value b)
{
	switch (node->op) {
	case IR_REGISTER:
		return word_value(e->hit->get_register(e->hit->context, (uint16_t)node->number));
	case IR_LOAD:
		return load(e, node, a.word);
	case IR_EXTEND:
		return word_value(extend(a.word, node->size, node->kinds[0] == IR_SIGNED));
	case IR_ARITHMETIC:
		return operate(node, a.word, b.word, &a.word) ? a : failure(FAULT_DIVISION, 0);
	case IR_COMPARE:
		return word_value(
			!!(order_of_numbers(a.word, node->kinds[0], b.word, node->kinds[1]) &
			   node->orders));
	case IR_SAVE:
		if (node->operands[1])
			e->hit->save(e->hit->context, b.word, a.word, node->keeps_first);
		return a;
	case IR_RETURN_STATE:
		return word_value(e->hit->look_up(e->hit->context, a.word));
	case IR_TO_UTF8:
		return to_utf8(e, node, a);
	case IR_SYMBOL:
		return own_text(e, keep(e, e->host->symbol(e->host->context, a.word)));
	case IR_MATCH:
		return match(node, a, b);
	default:
		return failure(FAULT_ELSEWHERE, 0);
	}
}

static bool needs_hit(enum ir_op op)
{
	return op == IR_REGISTER || op == IR_LOAD || op == IR_TEXT || op == IR_SAVE ||
	       op == IR_RETURN_STATE;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
struct ir_value evaluate(struct evaluation *e, ir_ref ref)
{
	const struct ir_code code = e->program->code;
	const struct ir_node *node = &code.nodes[ref];
	struct ir_value a = {0}, b = {0};

	if (e->host && node->capture && node->op != IR_ENTRY)
		return captured(e, ref);
	if (e->host ? needs_hit(node->op) : ir_is_host_operation(node))
		return failure(FAULT_ELSEWHERE, 0);
	switch (node->op) {
	case IR_FAIL:
		return (struct ir_value){node->number, ir_text_of(code, node), FAULT_STATED, false};
	case IR_CONSTANT:
		return word_value(node->number);
	case IR_LITERAL:
		return text_value(
			(struct ir_text){ir_text_of(code, node), ir_literal_size(node), false});
	case IR_CONTEXT:
		return e->host ? context_on_host(e->host, node->context)
			       : context_at_hit(e, node->context);
	case IR_ENTRY:
		return e->host ? entry_on_host(e->host, node) : entry_at_hit(e, node);
	case IR_TEXT:
		return text_at_hit(e, node);
	default:
		break;
	}
	if (node->operands[0] && (a = evaluate(e, node->operands[0])).fault)
		return a;
	if (node->op == IR_SELECT)
		return evaluate(e, node->operands[a.word ? 1 : 2]);
	if (node->operands[1] && (b = evaluate(e, node->operands[1])).fault)
		return b;
	return apply(e, node, a, b);
}

bool filter_drops(const struct site_program *program, size_t string_size,
		  const struct capture_source *source)
{
	AUTO_EVALUATION struct evaluation e = {program, string_size, source, .is_early = true};
	struct ir_value verdict =
		program->counts.filter ? evaluate(&e, program->counts.filter) : word_value(1);

	return !verdict.fault && !verdict.word;
}
