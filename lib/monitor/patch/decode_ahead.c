#include "monitor/patch/decode_ahead.h"

#include "base/shortage.h"
#include "dwarf/close.h"
#include "elf/open.h"
#include "monitor/patch/shared_analysis.h"
#include "monitor/workers.h"

#define FEWEST_FUNCTIONS 2000

struct decode_ahead {
	pthread_t thread;
	struct decoded_file *decoded;
	struct object *first; /* the object that `decoded` has at other times */
	VEC(uint64_t) starts; /* ascending */
	struct shared_analysis exits;
};

/* What was decoded while a table could not be read may be wrong, so none of it is kept. */
static void start_over(struct decoded_file *decoded)
{
	struct decoded_file empty = {
		.object = decoded->object, .decoder = decoded->decoder, .calls = decoded->calls};

	decoded->calls = (struct syscall_sites){0};
	decoded_file_free(decoded);
	*decoded = empty;
}

static void *run(void *context)
{
	struct decode_ahead *ahead = context;
	struct decoded_file *decoded = ahead->decoded;
	const char *reason;

	shared_analysis_help(&ahead->exits, decoded->object);

	bool ran_short = object_vouch(decoded->object, 0, NULL) < 0;

	shortage_watch();
	for (size_t i = 0; !ran_short && i < ahead->starts.count; i++) {
		uint64_t start = ahead->starts.items[i];

		map_prefetch(&decoded->functions, *vec_ahead(&ahead->starts, i));
		decoded_file_trim(decoded);
		decoded_function_of_site(decoded, start, &reason);
		decoded_file_is_read(decoded, start, patch_sizes()->jump);
		ran_short = shortage_seen();
		shortage_watch();
	}
	if (ran_short)
		start_over(decoded);
	/* Among so many sites, some are sure to be cramped. */
	if (decoded->branch_targets.bits)
		branch_targets_find_far(&decoded->branch_targets, decoded->object);
	object_close(decoded->object);
	decoded->object = ahead->first;
	return NULL;
}

static void ahead_free(struct decode_ahead *ahead)
{
	sem_destroy(&ahead->exits.is_helped);
	vec_free(&ahead->starts);
	free(ahead);
}

struct decode_ahead *decode_ahead_begin(struct decoded_file *decoded, struct matched_code *matched)
{
	const struct function_matches *functions = &matched->symbols;
	struct decode_ahead *ahead =
		functions->count >= FEWEST_FUNCTIONS ? calloc(1, sizeof(*ahead)) : NULL;

	if (!ahead)
		return NULL;
	shared_analysis_init(&ahead->exits, matched);
	ahead->decoded = decoded;
	ahead->first = decoded->object;
	decoded->object = vec_reserve(&ahead->starts, functions->count)
				  ? object_open_again(ahead->first)
				  : NULL;
	if (decoded->object) {
		vec_each(function, functions)
			ahead->starts.items[ahead->starts.count++] = function->link_address;
		if (worker_thread_start(&ahead->thread, run, ahead)) {
			shared_analysis_lead(&ahead->exits);
			return ahead;
		}
	}
	object_close(decoded->object);
	decoded->object = ahead->first;
	ahead_free(ahead);
	return NULL;
}

void decode_ahead_end(struct decode_ahead *ahead)
{
	if (!ahead)
		return;
	pthread_join(ahead->thread, NULL);
	ahead_free(ahead);
}
