/* An input is probe text. It is parsed, resolved in the sample, captured and decoded. */
#include <fnmatch.h>

#include "consume/event.h"
#include "fuzz/fuzz.h"
#include "fuzz/model_source.h"
#include "lang/parsed.h"
#include "resolve/resolve.h"
#include "resolve/suggest.h"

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

static void check_value(const struct sdtrace_field *value)
{
	if (value->error) {
		INVARIANT(value->error[0]);
	} else if (value->type >= SDTRACE_TYPE_STRUCT) {
		for (size_t i = 0; i < value->size; i++)
			check_value(sdtrace_field_member(value, i));
	} else if (value->type >= SDTRACE_TYPE_STRING) {
		INVARIANT(value->value.data && !value->value.data[value->size]);
	} else if (value->type != SDTRACE_TYPE_FLOAT) {
		INVARIANT(value->value.u64 == extend(value->value.u64, value->size,
						     value->type == SDTRACE_TYPE_SIGNED));
	}
}

/* A site never drops a hit that the reader would take, and drops all that it can judge. */
static void check_verdict(const struct site_program *program, enum verdict verdict)
{
	bool dropped = filter_drops(program, STRING_SIZE, &model_source);
	bool needs_host = program->code.nodes[program->counts.filter].traits &
			  (TRAIT_HOST_ONLY | TRAIT_HOST_KNOWS);

	INVARIANT(dropped == (verdict == VERDICT_NO) || (!dropped && needs_host));
}

static char *name_address(void *context, uint64_t runtime_address)
{
	(void)context, (void)runtime_address;
	return strdup("symbol");
}

static void check_hit(const struct site_spec *site)
{
	const struct plan *plan = &site->plan;
	struct session_state state = {0};
	struct session_site known = {0};
	size_t most = payload_max_size(plan, STRING_SIZE);
	AUTO_FREE uint64_t *payload = malloc(MAX(most, 1));
	size_t size = payload_capture(plan, STRING_SIZE, &model_source, payload);
	struct ring_item item = {.payload_size = (uint32_t)size, .payload = payload};
	struct lent_event event = {.host.symbol = name_address};

	known.flow = site->flow;
	INVARIANT(session_set_plan(&state, &known, plan));
	INVARIANT(size <= most && event_decode(&event, &known, &item, STRING_SIZE) == 0);

	enum verdict verdict = event.plain_site ? VERDICT_YES : event_complete(&event, NULL);

	for (size_t i = 0; verdict == VERDICT_YES && i < plan_program(plan)->counts.shown; i++)
		check_value(&event.fields[i]);
	check_verdict(plan_program(plan), verdict);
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
			check_hit(site);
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
	INVARIANT(probe->clauses.fields.count <= PLAN_MAX_FIELDS);
	check_glob(&probe->name, "sale__done");
	check_glob(&probe->name, probe->provider.text ? probe->provider.text : "");
	check_sites(probe);
	probe_free(probe);
	return true;
}
