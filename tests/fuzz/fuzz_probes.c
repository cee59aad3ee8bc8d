/* An input is probe text. It is parsed, resolved in the sample, captured and decoded. */
#include <fnmatch.h>

#include "consume/event.h"
#include "consume/verdict.h"
#include "fuzz/fuzz.h"
#include "fuzz/model_source.h"
#include "lang/parsed.h"
#include "resolve/resolve.h"
#include "resolve/suggest.h"
#include "runtime/payload_writer.h"

#define STRING_SIZE 20

typedef int parser(const char *text, struct probe_spec **out, struct error *err);

/* NULL for text that is refused, which takes a column within it. */
static struct probe_spec *parse(parser *parse_text, const char *text)
{
	struct error err = {0};
	struct probe_spec *probe;
	int result = parse_text(text, &probe, &err);

	if (result == 0)
		return probe;
	check_error(result, &err);
	INVARIANT(result == -EINVAL && !probe && strncmp(err.text, "column ", 7) == 0);
	INVARIANT(strtoul(err.text + 7, NULL, 10) - 1 <= strlen(text));
	return NULL;
}

/* Where the two languages agree, which is on ASCII without classes and Go's methods. */
static void check_glob(const struct glob *glob, const char *name)
{
	if (!glob->text || glob->literal || strpbrk(glob->text, "[("))
		return;
	for (const char *at = name; *at; at++)
		if (*at & 0x80)
			return;
	INVARIANT(glob_matches(glob, name, strlen(name)) ==
		  (fnmatch(glob->text, name, FNM_NOESCAPE) == 0));
}

static void check_operand(const struct probe_spec *probe, const struct filter_operand *operand)
{
	if (operand->kind == FILTER_LISTED)
		INVARIANT(operand->index < probe->fields.count);
	if (operand->kind == FILTER_UNLISTED)
		INVARIANT(operand->index < probe->filter_fields.count);
}

/* Trampolines run it, so it has to end. */
static void check_filter(const struct probe_spec *probe, const struct filter *filter)
{
	INVARIANT(filter->test_count > 0 && filter->test_count <= FILTER_MAX_TESTS);
	for (size_t i = 0; i < filter->test_count; i++) {
		const struct filter_test *test = &filter->tests[i];
		const uint8_t ways[] = {test->if_true, test->if_false};

		check_operand(probe, &test->left);
		check_operand(probe, &test->right);
		for (size_t j = 0; j < ARRAY_SIZE(ways); j++)
			INVARIANT(ways[j] >= FILTER_ACCEPT ||
				  (ways[j] > i && ways[j] < filter->test_count));
	}
}

static void check_value(const struct field *field, const struct sdtrace_field *value)
{
	if (field->unavailable || value->error) {
		INVARIANT(value->error && value->error[0]);
		INVARIANT(field->unavailable || field_is_data(field) ||
			  fetch_reads_memory(&field->value));
	} else if (field_is_data(field)) {
		/* The model has no NUL anywhere. */
		uint64_t length = field->has_length ? model_fetch(&field->length) : UINT64_MAX;

		INVARIANT(value->size == MIN(length, STRING_SIZE));
		INVARIANT(value->truncated == (length > STRING_SIZE));
		INVARIANT(value->value.data && strlen(value->value.data) == value->size);
	} else if (field->type != SDTRACE_TYPE_FLOAT) {
		INVARIANT(value->value.u64 == model_fetch(&field->value));
		INVARIANT(value->value.u64 == extend(value->value.u64, field->size,
						     field->type == SDTRACE_TYPE_SIGNED));
	}
}

/* A site never drops a hit that the reader would take, and drops all that it can judge. */
static void check_verdict(const struct filter *filter, const struct plan *plan,
			  const struct sdtrace_field *values)
{
	bool rejected = filter_verdict(filter, plan, values) == VERDICT_REJECT;
	bool dropped = filter_drops(filter, plan, &model_source);

	INVARIANT(dropped == rejected || (rejected && !filter_is_all_integers(filter, plan)));
}

static void check_hit(const struct probe_spec *probe, const struct site_spec *site)
{
	const struct plan *plan = &site->plan;
	struct session_state state = {0};
	struct session_site known = {0};
	size_t most = payload_max_size(plan, STRING_SIZE);
	AUTO_FREE uint64_t *payload = malloc(MAX(most, 1));
	size_t size = payload_capture(plan, STRING_SIZE, &model_source, payload);
	struct ring_item item = {.payload_size = (uint32_t)size, .payload = payload};
	struct lent_event event = {0};

	known.flow = site->flow;
	INVARIANT(session_set_plan(&state, &known, plan));
	INVARIANT(size <= most && event_decode(&event, &known, &item, STRING_SIZE) == 0);
	for (size_t i = 0; i < plan->field_count; i++)
		check_value(&plan->fields[i], &event.fields[i]);
	if (probe->filter && !flow_is_auxiliary(&site->flow))
		check_verdict(probe->filter, plan, event.fields);
	event_free(&event);
	plan_free(&known.plan);
	session_free(&state);
}

static void check_no_match(const struct probe_spec *probe)
{
	static struct known_names names;
	struct error err = {0};

	if (!names.files.count)
		INVARIANT(known_names_add(&names, fuzz_sample(), NULL) == 0);
	check_error(probe_explain_no_match(probe, &names, &err), &err);
}

static void check_sites(const struct probe_spec *probe)
{
	struct sites sites = {0};
	struct error err = {0};
	int result = probe_resolve(probe, fuzz_sample(), &sites, &err);

	if (result < 0)
		check_error(result, &err);
	else if (sites.count == 0)
		check_no_match(probe);
	vec_each(site, &sites) {
		check_site(site, fuzz_sample());
		if (!site->refusal)
			check_hit(probe, site);
	}
	sites_free(&sites);
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = fuzz_copy(data, size, true);
	struct probe_spec *probe = parse(probe_parse, text);

	probe_free(parse(probe_parse_pattern, text));
	probe_free(parse(probe_parse_function_pattern, text));
	if (!probe)
		return false;
	INVARIANT(strlen(text) <= PROBE_MAX_TEXT && strcmp(probe->text, text) == 0);
	INVARIANT(probe->fields.count + probe->filter_fields.count <= PLAN_MAX_FIELDS);
	check_glob(&probe->name, "sale__done");
	check_glob(&probe->name, probe->provider.text ? probe->provider.text : "");
	if (probe->filter)
		check_filter(probe, probe->filter);
	check_sites(probe);
	probe_free(probe);
	return true;
}
