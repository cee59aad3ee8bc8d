/* What sites share, and how they travel, for all the entries and returns of the C library. */
#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "dwarf/close.h"
#include "elf/open.h"
#include "ipc/site_batch.h"
#include "resolve/resolve.h"
#include "unit/workshop.h"

#define BATCH 700

static struct object *open_libc(void)
{
	struct object *object = NULL;
	Dl_info libc;

	if (dladdr((void *)gnu_get_libc_version, &libc))
		object_open(libc.dli_fname, &object, NULL);
	return object;
}

/* `matched` may be NULL. */
static struct sites resolve(struct object *object, const char *text, struct matched_code *matched)
{
	struct probe_spec *probe = NULL;
	struct sites sites = {0};

	CU_ASSERT_FATAL(probe_parse(text, &probe, NULL) == 0);
	CU_ASSERT((matched ? probe_resolve_next(probe, object, matched, &sites, NULL)
			   : probe_resolve(probe, object, &sites, NULL)) == 0);
	probe_free(probe);
	return sites;
}

static bool texts_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool flows_equal(const struct flow *a, const struct flow *b)
{
	return a->role == b->role && a->guard == b->guard && a->own_fields == b->own_fields &&
	       a->is_subject == b->is_subject && a->test == b->test && a->scope == b->scope &&
	       a->function == b->function && a->target == b->target && a->resolver == b->resolver &&
	       !a->parts == !b->parts &&
	       (!a->parts || !memcmp(a->parts, b->parts, FLOW_MAX_PARTS * sizeof(*a->parts)));
}

static bool sites_equal(const struct site_spec *a, const struct site_spec *b)
{
	return texts_equal(a->name, b->name) && texts_equal(a->function, b->function) &&
	       texts_equal(a->refusal, b->refusal) && texts_equal(a->note, b->note) &&
	       a->link_address == b->link_address && a->file_offset == b->file_offset &&
	       a->kind == b->kind && flows_equal(&a->flow, &b->flow) &&
	       plan_equal(&a->plan, &b->plan) && a->plan.stack.size == b->plan.stack.size;
}

static void a_probe_resolves_alike_after_any_other(void)
{
	static const char *const texts[] = {"uretprobe:*s*",	"uprobe:*s*(arg0) if arg1 > 2",
					    "uretprobe:*s*()",	"uprobe:*m*",
					    "uretprobe:strtol", "uretprobe:*m*"};
	struct object *object = open_libc();
	struct matched_code matched = {0};

	REQUIRE(object);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct sites alone = resolve(object, texts[i], NULL);
		struct sites after = resolve(object, texts[i], &matched);
		bool same = alone.count > 0 && alone.count == after.count;

		for (size_t j = 0; same && j < alone.count; j++)
			same = sites_equal(&alone.items[j], &after.items[j]);
		CU_ASSERT(same);
		sites_free(&alone);
		sites_free(&after);
	}
	matched_code_free(&matched);
	object_close(object);
}

/* Returns how many sites came back as they were, or an error. */
static int read_back(const struct bytes *data, const struct site_spec *originals,
		     struct plan_set *plans)
{
	struct site_reader reader = site_reader_over(data->items, data->count, plans);
	struct site_spec site;
	int result, same = 0;

	for (; (result = site_reader_next(&reader, &site)) > 0; site_free(&site))
		same += texts_equal(reader.file, "libc") && sites_equal(&site, originals++);
	site_reader_free(&reader);
	return result < 0 ? result : same;
}

static void sites_come_out_of_batches_as_they_went_in(void)
{
	struct object *object = open_libc();
	struct site_writer writer = {0};
	struct plan_set plans = {0};
	size_t bytes = 0;

	REQUIRE(object);

	struct sites sites = resolve(object, "uretprobe:*", NULL);

	object_close(object); /* no site may point into it */
	CU_ASSERT(sites.count > 4 * BATCH);
	for (size_t first = 0; first < sites.count; first += BATCH) {
		size_t count = MIN(sites.count - first, (size_t)BATCH);

		REQUIRE(site_writer_start(&writer, "libc"));
		for (size_t i = first; i < first + count; i++) {
			sites.items[i].plan.stack.size = (uint32_t)(i % 3 * 8);
			REQUIRE(site_writer_add(&writer, &sites.items[i]));
		}
		bytes += writer.data.count;
		CU_ASSERT_EQUAL(read_back(&writer.data, sites.items + first, &plans), (int)count);
		writer.data.count--;
		CU_ASSERT_EQUAL(read_back(&writer.data, sites.items + first, &plans), -EPROTO);
	}
	/*
	 * Every site has a program, and yet takes less room than its struct and the least of those.
	 */
	CU_ASSERT(bytes < sites.count * (sizeof(struct site_spec) + sizeof(struct site_program)));
	CU_ASSERT(plans.by_hash.count < sites.count / 10);
	site_writer_free(&writer);
	plan_set_free(&plans);
	sites_free(&sites);
}

static void a_change_to_a_shared_plan_stays_with_its_site(void)
{
	struct site_spec sites[3] = {0};
	struct plan_set plans = {0};

	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		REQUIRE(site_add_own_field(&sites[i], fetch_constant(1)) &&
			plan_share(&sites[i].plan, &plans));
	plan_set_free(&plans);
	REQUIRE(site_add_own_field(&sites[0], fetch_constant(2)));
	CU_ASSERT_EQUAL(sites[1].plan.program->counts.fields, 1);
	REQUIRE(site_add_own_field(&sites[1], fetch_constant(2)) &&
		site_add_own_field(&sites[2], fetch_constant(3)));
	CU_ASSERT_PTR_EQUAL(sites[0].plan.program, sites[1].plan.program);
	for (size_t i = 1; i < ARRAY_SIZE(sites); i++)
		CU_ASSERT_EQUAL(
			sites[i].plan.program->code.nodes[site_own_value(&sites[i], 1)].number,
			i + 1);
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		site_free(&sites[i]);
}

UNIT_MAIN("many sites", TEST(a_probe_resolves_alike_after_any_other),
	  TEST(sites_come_out_of_batches_as_they_went_in),
	  TEST(a_change_to_a_shared_plan_stays_with_its_site))
