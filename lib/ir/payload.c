#include "ir/payload.h"

#define WORD sizeof(uint64_t)

static const struct ir_node *capture_at(const struct site_program *program, size_t index)
{
	return &program->code.nodes[program->captures[index]];
}

static size_t unit_of(const struct ir_node *text)
{
	return text->op == IR_TEXT ? text->size : 1;
}

static size_t stack_overhead(const struct stack_plan *plan)
{
	return WORD * ((size_t)plan->register_count + 1);
}

static size_t most_bytes(const struct site_program *program, const struct ir_node *text,
			 size_t string_size)
{
	const struct ir_node *length = &program->code.nodes[text->operands[1]];
	size_t units = length->op == IR_CONSTANT ? length->number : SIZE_MAX;

	return MIN(text->op == IR_TEXT ? units : COMM_SIZE, string_size + 1) * unit_of(text);
}

size_t payload_max_size(const struct plan *plan, size_t string_size)
{
	const struct site_program *program = plan_program(plan);
	size_t size = payload_least_size(program);

	for (size_t i = 0; program->counts.may_fail && i < program->counts.captures; i++) {
		const struct ir_node *node = capture_at(program, i);

		if (node->traits & TRAIT_MAY_FAIL)
			size += WORD;
		if (node->traits & TRAIT_TEXT)
			size += align_up(most_bytes(program, node, string_size), WORD);
	}
	return plan->stack.size ? size + stack_overhead(&plan->stack) + plan->stack.size : size;
}

uint32_t payload_plain_size(const struct plan *plan)
{
	const struct site_program *program = plan_program(plan);

	if (!program->counts.is_plain || plan->stack.size)
		return NOT_PLAIN;
	return (uint32_t)payload_least_size(program);
}

/* ---- Writing ---- */

static uint64_t *put_value(const struct ir_node *node, struct ir_value value, uint64_t *word)
{
	*word++ = value.word;
	if (value.fault) {
		*word++ = value.fault;
	} else if (node->traits & TRAIT_TEXT) {
		size_t count = value.word + (value.is_cut ? unit_of(node) : 0);

		word[-1] = count;
		memset(mempcpy(word, value.data, value.word), 0,
		       align_up(count, WORD) - value.word);
		word += align_up(count, WORD) / WORD;
	}
	return word;
}

static uint64_t *put_stack(const struct stack_plan *plan, const struct capture_source *source,
			   uint64_t *word)
{
	uint64_t sp = source->get_register(source->context, plan->stack_pointer);

	for (uint16_t number = 0; number < plan->register_count; number++)
		*word++ = source->get_register(source->context, number);

	size_t count =
		source->read(source->context, sp, word, MIN(plan->size, source->stack_end - sp)) /
		WORD;

	word[count] = count * WORD;
	return word + count + 1;
}

size_t payload_capture_values(const struct site_program *program, size_t string_size,
			      const struct capture_source *source, uint64_t *out)
{
	AUTO_EVALUATION struct evaluation evaluation = {program, string_size, .hit = source};
	uint64_t *word = out + payload_fault_words(program);

	memset(out, 0, WORD * payload_fault_words(program));
	for (size_t i = 0; i < program->counts.captures; i++) {
		struct ir_value value = evaluate(&evaluation, program->captures[i]);

		if (value.fault)
			out[i / 64] |= UINT64_C(1) << i % 64;
		word = put_value(capture_at(program, i), value, word);
	}
	return (size_t)(word - out) * WORD;
}

size_t payload_add_stack(const struct stack_plan *plan, const struct capture_source *source,
			 bool is_spared, uint64_t *payload, size_t size)
{
	if (!plan->size)
		return size;
	if (!is_spared)
		return (size_t)(put_stack(plan, source, payload + size / WORD) - payload) * WORD;
	payload[size / WORD] = STACK_SPARED;
	return size + WORD;
}

size_t payload_capture(const struct plan *plan, size_t string_size,
		       const struct capture_source *source, uint64_t *out)
{
	return payload_add_stack(
		&plan->stack, source, false, out,
		payload_capture_values(plan_program(plan), string_size, source, out));
}

/* ---- Reading ---- */

bool payload_take_stack(const struct stack_plan *plan, const uint64_t *payload, size_t *size,
			struct stack_copy *out)
{
	if (*size < WORD)
		return false;
	out->size = ((const volatile uint64_t *)payload)[*size / WORD - 1];
	if (out->size == STACK_SPARED) {
		*out = (struct stack_copy){0};
		*size -= WORD;
		return true;
	}
	if (*size < stack_overhead(plan) || out->size % WORD ||
	    out->size > *size - stack_overhead(plan))
		return false;
	*size -= stack_overhead(plan) + out->size;
	out->registers = payload + *size / WORD;
	out->bytes = (const uint8_t *)(out->registers + plan->register_count);
	return true;
}

/* The payload is shared with the target, so each word is read once. */
struct words {
	const volatile uint64_t *at;
	size_t left;
};

static bool take(struct words *words, uint64_t *out)
{
	if (unlikely(words->left == 0))
		return false;
	words->left--;
	*out = *words->at++;
	return true;
}

static bool take_fault(const struct site_program *program, struct words *words,
		       struct ir_value *out)
{
	uint64_t fault;

	if (!take(words, &fault) || fault == FAULT_NONE || fault >= FAULT_COUNT ||
	    (fault == FAULT_STATED && out->word >= program->counts.text_bytes))
		return false;
	out->fault = (enum fault)fault;
	if (fault == FAULT_STATED)
		out->data = program->code.texts + out->word;
	return true;
}

static bool take_text(struct words *words, size_t most, char **texts, struct ir_value *out)
{
	if (out->word > words->left * WORD)
		return false;

	size_t used = align_up(out->word, WORD) / WORD;

	out->is_cut = out->word > most;
	out->word = MIN(out->word, most);
	out->data = *texts;
	*texts = mempcpy(*texts, (const void *)words->at, out->word);
	*(*texts)++ = '\0';
	words->at += used;
	words->left -= used;
	return true;
}

bool payload_read(const struct site_program *program, size_t string_size, const uint64_t *payload,
		  size_t size, char *texts, struct ir_value *out)
{
	struct words words = {payload, size / WORD};
	uint64_t faults[PLAN_MAX_CAPTURES / 64] = {0};

	for (size_t i = 0; i < payload_fault_words(program); i++)
		if (!take(&words, &faults[i]))
			return false;
	for (size_t i = 0; i < program->counts.captures; i++, out++) {
		const struct ir_node *node = capture_at(program, i);

		*out = (struct ir_value){0};
		if (!take(&words, &out->word))
			return false;
		if (unlikely(faults[i / 64] >> i % 64 & 1)
			    ? !take_fault(program, &words, out)
			    : node->traits & TRAIT_TEXT &&
				      !take_text(&words, string_size * unit_of(node), &texts, out))
			return false;
	}
	return words.left == 0;
}
