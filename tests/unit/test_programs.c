/*
 * Random programs, each run in three ways: by a trampoline in this process, by the interpreter, and
 * by the plain C that this file computes beside each node as it makes it. SDTRACE_TEST_SEED picks
 * other programs.
 */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "base/cursor.h"
#include "ir/compare.h"
#include "ir/operators.h"
#include "runtime/saved_table.h"
#include "unit/trampoline_rig.h"

#define PROGRAMS 1500
#define RUNS 6 /* of each program, with other registers */
#define REGISTERS 3
#define MOST_FIELDS 5
#define AREA ((size_t)1 << 17) /* its end is that of a page of any size */
#define NEAR_END 160	       /* most pointers lead to these bytes, or those around the middle */
#define GUARD ((size_t)1 << 30)
#define BIAS UINT64_C(0x123456789000)

static uint64_t seed;
static uint8_t *area;
static uint64_t registers[RUNS][REGISTERS];
static size_t string_size;
static struct ir ir;

/* A node, and what it should give in each run. */
struct made {
	ir_ref ref;
	uint64_t word[RUNS];
	bool fails[RUNS];
	bool is_unsure[RUNS]; /* only the interpreter knows */
};

static uint64_t next(void)
{
	return hash_mix(hash_mix(0, seed += HASH_MULTIPLIER), 0);
}

static size_t below(size_t count)
{
	return next() % count;
}

/* ---- The machine ---- */

static uint64_t some_pointer(void)
{
	return (uintptr_t)area + (below(2) ? AREA + 8 : AREA / 2 + NEAR_END / 2) - below(NEAR_END);
}

static uint64_t some_number(void)
{
	static const uint64_t edges[] = {0,	     1,		 2,	     63,
					 64,	     255,	 0x7fffffff, 0x80000000,
					 0x7f800000, 0xff800001, 0x3fc00000, 0x7c00,
					 0x8000,     INT64_MAX,	 INT64_MIN,  UINT64_MAX};
	static const double floats[] = {1.5, -1.5, -0.0, 1e300, 0x1p63, INFINITY, NAN};
	size_t kind = below(8);

	if (kind < 3)
		return edges[below(ARRAY_SIZE(edges))];
	if (kind == 3)
		return bits_of_double(floats[below(ARRAY_SIZE(floats))]);
	return kind < 6 ? below(24) - 4 : kind == 6 ? next() : some_pointer();
}

/* Few letters make strings that match. */
static void fill_near(uint8_t *start)
{
	static const char letters[] = "aaaaab\xc3\xa9\0";

	for (size_t i = 0; i < NEAR_END; i++)
		start[i] = (uint8_t)letters[below(sizeof(letters) - (below(3) ? 2 : 0))];
	for (size_t i = 0; i < 5; i++) {
		uint64_t word = below(3) ? some_pointer() & ~UINT64_C(7) : 0;

		memcpy(start + 8 * below(NEAR_END / 8), &word, sizeof(word));
	}
}

static void new_machine(void)
{
	if (!area) {
		area = mmap(NULL, 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			    -1, 0);
		REQUIRE(area != MAP_FAILED);
		area += GUARD;
		REQUIRE(mprotect(area, AREA, PROT_READ | PROT_WRITE) == 0);
	}
	fill_near(area + AREA - NEAR_END);
	fill_near(area + AREA / 2 - NEAR_END / 2);
	for (size_t run = 0; run < RUNS; run++) {
		registers[run][0] = some_pointer() & ~(below(2) * 7);
		for (size_t i = 1; i < REGISTERS; i++)
			registers[run][i] = some_number();
	}
	string_size = (size_t[]){1, 3, 8, 21, 64}[below(5)];
}

static uint64_t get_register(void *context, uint16_t number)
{
	for (size_t i = 0; i < REGISTERS; i++)
		if (call_argument_register(i) == number)
			return ((const uint64_t *)context)[i];
	abort();
}

static size_t read_own(void *context, uint64_t address, void *out, size_t size)
{
	ssize_t count =
		process_vm_readv(getpid(), &(struct iovec){out, size}, 1,
				 &(struct iovec){as_pointer(cpu_untagged(address)), size}, 1, 0);

	(void)context;
	return count < 0 ? 0 : (size_t)count;
}

static bool own_value(void *context, enum ir_context which, uint64_t *out, char comm[COMM_SIZE])
{
	(void)context;
	*out = which == CONTEXT_UID ? getuid()
				    : (uint64_t)(which == CONTEXT_PID ? getpid() : gettid());
	return which != CONTEXT_COMM || prctl(PR_GET_NAME, comm) == 0;
}

/* ---- Making programs ---- */

static struct made make_word(int depth);

static struct made known(ir_ref ref, uint64_t word)
{
	struct made made = {.ref = ref};

	for (size_t run = 0; run < RUNS; run++)
		made.word[run] = word;
	return made;
}

static struct made constant(uint64_t word)
{
	return known(ir_constant(&ir, word), word);
}

static struct made in_register(size_t index)
{
	struct made made = {.ref = ir_register(&ir, call_argument_register(index))};

	for (size_t run = 0; run < RUNS; run++)
		made.word[run] = registers[run][index];
	return made;
}

static struct made make_leaf(void)
{
	size_t kind = below(20);
	struct made made;

	if (kind < 8)
		return constant(some_number());
	if (kind < 16)
		return in_register(below(REGISTERS));
	if (kind == 16)
		return known(ir_context(&ir, CONTEXT_LOAD_BIAS), BIAS);
	if (kind == 17)
		return below(2) ? known(ir_context(&ir, CONTEXT_PID), (uint64_t)getpid())
				: known(ir_context(&ir, CONTEXT_UID), getuid());
	if (below(4))
		return in_register(1);
	made = (struct made){.ref = ir_fail(&ir, "reason %zu", below(3))};
	memset(made.fails, true, sizeof(made.fails));
	return made;
}

static struct made joined(ir_ref ref, const struct made *a, const struct made *b)
{
	struct made made = {.ref = ref};

	for (size_t run = 0; run < RUNS; run++) {
		made.fails[run] = a->fails[run] || b->fails[run];
		made.is_unsure[run] = a->is_unsure[run] || b->is_unsure[run];
	}
	return made;
}

static __int128 wide(uint64_t word, enum ir_kind kind)
{
	return kind == IR_SIGNED ? (__int128)(int64_t)word : word;
}

static struct made arithmetic(enum ir_operator how, enum ir_kind kind, struct made a, struct made b)
{
	struct made made = joined(ir_arithmetic(&ir, how, a.ref, kind, b.ref, kind), &a, &b);

	for (size_t run = 0; run < RUNS; run++) {
		uint64_t x = a.word[run], y = b.word[run];
		__int128 left = wide(x, kind), right = y ? wide(y, kind) : 1;
		const uint64_t results[] = {x + y,
					    x - y,
					    x * y,
					    (uint64_t)(left / right),
					    (uint64_t)(left % right),
					    x & y,
					    x | y,
					    x ^ y,
					    x << (y & 63),
					    (uint64_t)(left >> (y & 63))};

		made.word[run] = results[how];
		made.fails[run] |= !y && (how == IR_DIVIDE || how == IR_REMAINDER);
	}
	return made;
}

static long double real(uint64_t word, enum ir_kind kind)
{
	return ir_kind_is_float(kind) ? float_of_bits(word, kind) : (long double)wide(word, kind);
}

static struct made make_comparison(int depth)
{
	struct made a = make_word(depth), b = make_word(below(2) ? 0 : depth);
	enum ir_kind kinds[] = {below(below(4) ? 2 : 5), below(below(4) ? 2 : 5)};
	unsigned int orders = (unsigned int)below(16);
	struct made made =
		joined(ir_compare(&ir, orders, a.ref, kinds[0], b.ref, kinds[1]), &a, &b);

	for (size_t run = 0; run < RUNS; run++) {
		long double x = real(a.word[run], kinds[0]), y = real(b.word[run], kinds[1]);

		made.word[run] = !!(orders & (isunordered(x, y) ? ORDER_NONE
					      : x < y		? ORDER_LESS
					      : x > y		? ORDER_GREATER
								: ORDER_EQUAL));
	}
	return made;
}

static struct made make_choice(int depth)
{
	struct made test = below(2) ? make_comparison(depth) : make_word(depth);
	struct made sides[] = {make_word(below(2) ? 0 : depth), make_word(below(2) ? 0 : depth)};
	struct made made = {.ref = ir_select(&ir, test.ref, sides[1].ref, sides[0].ref)};

	for (size_t run = 0; run < RUNS; run++) {
		const struct made *side = &sides[!!test.word[run]];

		made.word[run] = side->word[run];
		made.fails[run] = test.fails[run] || side->fails[run];
		made.is_unsure[run] = test.is_unsure[run] || side->is_unsure[run];
	}
	return made;
}

static struct made narrowed(struct made a, bool is_load)
{
	size_t size = (size_t)1 << below(4);
	bool is_signed = below(2);
	struct made made =
		joined((is_load ? ir_load : ir_extend)(&ir, a.ref, size, is_signed), &a, &a);

	for (size_t run = 0; run < RUNS; run++) {
		uint64_t word = is_load ? 0 : a.word[run];

		made.fails[run] |= is_load && read_own(NULL, a.word[run], &word, size) != size;
		made.word[run] = extend(word, size, is_signed);
		made.is_unsure[run] |= is_load && ir_node(&ir, a.ref)->traits & TRAIT_HOST_ONLY;
	}
	return made;
}

static struct made make_address(int depth)
{
	struct made base = below(2) ? in_register(0) : constant(some_pointer());

	if (below(8) == 0)
		return make_word(depth);
	if (below(2))
		return base;
	return arithmetic(IR_ADD, IR_UNSIGNED, base,
			  arithmetic(IR_AND, IR_UNSIGNED, make_word(depth), constant(15)));
}

static ir_ref make_literal(const char *letters)
{
	char text[8];
	size_t size = below(below(2) ? 4 : sizeof(text));

	for (size_t i = 0; i < size; i++)
		text[i] = letters[below(strlen(letters))];
	return ir_literal(&ir, text, size);
}

static ir_ref make_text(int depth)
{
	struct text_form form = {(uint8_t)(below(6) ? 1 : 2 << below(2)), below(4), below(2)};
	ir_ref length = IR_NONE;

	if (below(12) == 0)
		return ir_context(&ir, CONTEXT_COMM);
	if (below(16) == 0) {
		ir_ref test = make_word(depth).ref, text = make_text(0);

		return ir_select(&ir, test, text, make_literal("ab"));
	}
	if (!form.ends_at_nul || below(3) == 0)
		length = (below(2) ? constant(below(5)) : make_word(depth)).ref;
	return ir_text(&ir, make_address(depth).ref, length, form);
}

static struct made make_match(int depth)
{
	bool is_glob = below(2);
	ir_ref text = below(12) ? make_text(depth) : make_literal("aab");
	ir_ref other = is_glob	  ? make_literal("aab**?")
		       : below(2) ? make_text(depth)
				  : make_literal("aaab");
	struct made made = {.ref = ir_match(&ir, text, other, is_glob)};

	memset(made.is_unsure, true, sizeof(made.is_unsure));
	return made;
}

static struct made make_word(int depth)
{
	size_t kind = below(12);

	if (depth-- == 0 || kind == 0)
		return make_leaf();
	if (kind < 5) {
		struct made a = make_word(depth), b = make_word(depth);
		enum ir_operator how = below(IR_SHIFT_RIGHT + 1);

		return arithmetic(how, below(2), a, b);
	}
	if (kind < 8)
		return narrowed(kind == 5 ? make_word(depth) : make_address(depth), kind != 5);
	return kind == 8   ? make_comparison(depth)
	       : kind < 11 ? make_choice(depth)
			   : make_match(depth);
}

/* ---- Running them ---- */

struct sample {
	struct plan plan;
	struct made fields[MOST_FIELDS], filter;
};

static struct tally {
	size_t recorded, dropped, unjudged, failed, modelled, with_slots;
} tally;

static void make_sample(struct sample *sample)
{
	size_t count = 1 + below(MOST_FIELDS);
	ir_ref values[MOST_FIELDS];

	new_machine();
	sample->filter = below(2) ? (below(2) ? make_match : make_comparison)((int)below(3))
				  : known(IR_NONE, 1);
	if (sample->filter.ref)
		ir_set_filter(&ir, sample->filter.ref);
	for (size_t i = 0; i < count; i++) {
		if (below(4)) {
			sample->fields[i] = make_word((int)below(6));
		} else {
			sample->fields[i].ref = make_text((int)below(3));
			memset(sample->fields[i].is_unsure, true,
			       sizeof(sample->fields[i].is_unsure));
		}
		values[i] = sample->fields[i].ref;
	}
	sample->plan = plan_of(&ir, values, count);
}

static void resume(void)
{
}

static bool are_equal(struct ir_value a, struct ir_value b)
{
	if (a.fault != b.fault || a.fault > FAULT_STATED)
		return a.fault == b.fault;
	return a.word == b.word && a.is_cut == b.is_cut &&
	       (a.fault || !a.data || !memcmp(a.data, b.data, a.word));
}

static bool fits_model(struct ir_value value, const struct made *model, size_t run)
{
	tally.modelled += !model->is_unsure[run];
	tally.failed += value.fault != FAULT_NONE;
	return model->is_unsure[run] ||
	       (model->fails[run] ? value.fault != FAULT_NONE
				  : !value.fault && value.word == model->word[run]);
}

/* Finishes the program as the host would. */
static bool record_fits_model(const struct sample *sample, const struct ir_value *captures,
			      size_t run, bool is_dropped)
{
	const struct site_program *program = sample->plan.program;
	const struct host_source host = {.captures = captures, .pid = getpid(), .tid = gettid()};
	AUTO_EVALUATION struct evaluation evaluation = {program, string_size, .host = &host};
	ir_ref filter = program->counts.filter;
	struct ir_value verdict =
		filter ? evaluate(&evaluation, filter) : (struct ir_value){.word = 1};
	bool is_rejected = !verdict.fault && !verdict.word;
	bool fits = fits_model(verdict, &sample->filter, run) &&
		    (is_dropped == is_rejected ||
		     (is_rejected && program->code.nodes[filter].traits & TRAIT_HOST_ONLY));

	tally.unjudged += verdict.fault != FAULT_NONE;
	for (size_t i = 0; fits && i < program->counts.fields; i++)
		fits = fits_model(evaluate(&evaluation, program->fields[i].value),
				  &sample->fields[i], run);
	return fits;
}

/* Returns what is wrong, or NULL. */
static const char *check_run(const struct sample *sample, size_t run)
{
	static uint64_t payload[RIG_RING_SIZE / 8];
	static char texts[2][RIG_RING_SIZE];
	static struct ir_value wanted[PLAN_MAX_CAPTURES], got[PLAN_MAX_CAPTURES];
	const struct site_program *program = sample->plan.program;
	const struct capture_source source = {get_register, read_own, registers[run], BIAS,
					      .thread_value = own_value};
	const struct record *record = (const struct record *)rig->data;
	bool is_dropped = filter_drops(program, string_size, &source);
	size_t size = payload_capture(&sample->plan, string_size, &source, payload);

	if (size > payload_max_size(&sample->plan, string_size) ||
	    !payload_read(program, string_size, payload, size, texts[0], wanted))
		return "the interpreter's payload is unsound";
	if (!record_fits_model(sample, wanted, run, is_dropped))
		return "the interpreter differs from the model";
	rig_reset(gettid());
	if (run % 2 == 0)
		rig_forget_pages();
	((void (*)(uint64_t, uint64_t, uint64_t))as_pointer(RIG_TRAMPOLINE))(
		registers[run][0], registers[run][1], registers[run][2]);
	tally.dropped += is_dropped;
	tally.recorded += !is_dropped;
	if (rig->ring.head != (is_dropped ? 0 : RECORD_SIZE + size))
		return "the trampoline has written too much or too little";
	if (is_dropped)
		return NULL;
	if (!payload_read(program, string_size, record->payload, record->size - RECORD_SIZE,
			  texts[1], got))
		return "the trampoline's payload is unsound";
	for (size_t i = 0; i < program->counts.captures; i++)
		if (!are_equal(wanted[i], got[i]))
			return "the trampoline differs from the interpreter";
	return NULL;
}

static void trampolines_agree_with_the_interpreter(void)
{
	const char *chosen = getenv("SDTRACE_TEST_SEED");
	uint64_t first = chosen ? strtoull(chosen, NULL, 0) * PROGRAMS : 0;

	REQUIRE(prctl(PR_SET_NAME, "aab") == 0);
	for (uint64_t number = first; number < first + PROGRAMS; number++) {
		struct sample sample;

		seed = hash_mix(1, number);
		make_sample(&sample);
		REQUIRE(!trampoline_why_not(&sample.plan));
		tally.with_slots += trampoline_extra_stack(&sample.plan) > 0;
		rig_build((struct trampoline_request){.resume = (uintptr_t)resume,
						      .string_size = string_size,
						      .load_bias = BIAS,
						      .tight_frame = number % 2},
			  &sample.plan);
		for (size_t run = 0; run < RUNS; run++) {
			const char *wrong = check_run(&sample, run);

			CHECK(!wrong, "program %" PRIu64 ", run %zu: %s", number, run, wrong);
		}
		plan_free(&sample.plan);
	}
	printf("(%zu recorded, %zu dropped, %zu unjudged, %zu failed, %zu modelled, %zu with "
	       "slots) ",
	       tally.recorded, tally.dropped, tally.unjudged, tally.failed, tally.modelled,
	       tally.with_slots);
	CU_ASSERT(MIN(MIN(tally.recorded, tally.dropped), MIN(tally.unjudged, tally.failed)) >
		  PROGRAMS / 4);
	CU_ASSERT(tally.modelled > tally.failed && tally.with_slots > PROGRAMS / 4);
}

/* ---- Texts, which the model above leaves to the interpreter ---- */

static struct ir_text some_text(char *out, const char *letters, size_t most)
{
	size_t size = below(most + 1);

	for (size_t i = 0; i < size; i++)
		out[i] = letters[below(strlen(letters))];
	out[size] = '\0';
	return (struct ir_text){out, size, false};
}

static void a_cut_text_is_judged_only_as_its_whole_would_be(void)
{
	size_t judged = 0;

	seed = 1;
	for (size_t round = 0; round < 20000; round++) {
		char letters[3][8];
		struct ir_text whole = some_text(letters[0], "aab", 6),
			       other = some_text(letters[1], "aab", 6);
		struct ir_text pattern = some_text(letters[2], "aab*?", 5);
		struct ir_text cut = {whole.data, whole.size ? below(whole.size) : 0, whole.size};
		enum verdict matches = fnmatch(pattern.data, whole.data, 0) == 0;
		enum verdict equals = strcmp(whole.data, other.data) == 0;
		enum verdict cut_matches = text_matches(cut, pattern),
			     cut_equals = texts_are_equal(cut, other);

		CHECK(text_matches(whole, pattern) == matches &&
			      texts_are_equal(whole, other) == equals &&
			      (cut_matches == matches || cut_matches == VERDICT_UNKNOWN) &&
			      (cut_equals == equals || cut_equals == VERDICT_UNKNOWN),
		      "%s cut at %zu, against %s and %s", whole.data, cut.size, pattern.data,
		      other.data);
		judged += cut.is_cut && cut_matches == VERDICT_YES;
	}
	CU_ASSERT(judged > 100);
}

static void wide_texts_become_utf8(void)
{
	static const uint16_t narrow[] = {'a', 0xe9, 0x20ac, 0xd83d, 0xde00, 0xdc00, 0xd800};
	static const uint32_t broad[] = {'a', 0xe9, 0x20ac, 0x1f600, 0xdc00, 0x110000};
	const char *wanted = "a\u00e9\u20ac\U0001f600\ufffd\ufffd";
	char out[32];

	CU_ASSERT_STRING_EQUAL(
		text_to_utf8((struct ir_text){(const char *)narrow, sizeof(narrow), false}, 2, out,
			     31)
			.data,
		wanted);
	CU_ASSERT_STRING_EQUAL(
		text_to_utf8((struct ir_text){(const char *)broad, sizeof(broad), false}, 4, out,
			     31)
			.data,
		wanted);

	struct ir_text cut = text_to_utf8(
		(struct ir_text){(const char *)broad, sizeof(broad), false}, 4, out, 5);

	CU_ASSERT(cut.is_cut && cut.size == 3);
}

/* ---- Saved values ---- */

/* Builds a trampoline that saves its first argument, or finds what is saved, under its second. */
static void build_saving(enum ir_op op, void *table)
{
	struct ir_node node = {.op = op, .operands = {in_register(0).ref, in_register(1).ref}};
	ir_ref value = ir_add(&ir, node);

	if (op == IR_ENTRY)
		value = ir_load(&ir, value, 1, false);

	struct plan plan = plan_of(&ir, &value, 1);

	rig_build((struct trampoline_request){.resume = (uintptr_t)resume,
					      .saved_table = (uintptr_t)table},
		  &plan);
	plan_free(&plan);
}

/* Returns the record's word of faults, if it has one. */
static uint64_t hit_with(uint64_t value, uint64_t key)
{
	rig_reset(gettid());
	((void (*)(uint64_t, uint64_t))as_pointer(RIG_TRAMPOLINE))(value, key);
	return rig->data[2];
}

static void the_table_holds_10000_open_calls_however_many_have_returned(void)
{
	AUTO_FREE void *table = calloc(1, SAVED_TABLE_SIZE);
	const size_t open = 10000;
	size_t missing = 0;

	new_machine();
	for (uint64_t round = 0; round < 8; round++) {
		build_saving(IR_SAVE, table);
		for (size_t i = 0; i < open; i++)
			hit_with((uintptr_t)area + i, hash_mix(round, i));
		build_saving(IR_ENTRY, table);
		for (size_t i = 0; i < open; i++)
			missing += hit_with(0, hash_mix(round, i)) ||
				   rig->data[3] != (uintptr_t)area + i;
	}
	CHECK(missing == 0, "%zu are missing", missing);
	CU_ASSERT(hit_with(0, 12345) && rig->data[4] == FAULT_NOT_SAVED);
}

UNIT_MAIN("programs", TEST(trampolines_agree_with_the_interpreter),
	  TEST(a_cut_text_is_judged_only_as_its_whole_would_be), TEST(wide_texts_become_utf8),
	  TEST(the_table_holds_10000_open_calls_however_many_have_returned))
