#include "monitor/patch/shared_analysis.h"

#include "analysis/function_exits.h"
#include "base/shortage.h"
#include "elf/object.h"
#include "elf/resident.h"

#define BLOCK ((size_t)256) /* functions */

void shared_analysis_init(struct shared_analysis *shared, struct matched_code *matched)
{
	*shared = (struct shared_analysis){.matched = matched};
	sem_init(&shared->is_helped, 0, 0);
}

/* Returns false if there was a shortage, which may have made a result wrong. */
static bool take_blocks(struct shared_analysis *shared, struct binary_functions *functions)
{
	const struct function_matches *matches = &shared->matched->symbols;

	shortage_watch();

	bool goes_on = functions->decoder || functions_open(functions, NULL) == 0;

	while (goes_on) {
		size_t first = __atomic_fetch_add(&shared->next, BLOCK, __ATOMIC_RELAXED);

		goes_on = first < matches->count;
		for (size_t i = first; goes_on && i < MIN(first + BLOCK, matches->count); i++) {
			const struct function_match *match = &matches->items[i];

			map_prefetch(&functions->all, vec_ahead(matches, i)->link_address);
			goes_on = match->is_ifunc ||
				  functions_get(functions, match->link_address, match->size);
		}
	}

	bool is_sound = object_vouch(functions->object, 0, NULL) == 0;

	object_release_pages(functions->object);
	return is_sound;
}

void shared_analysis_help(struct shared_analysis *shared, struct object *object)
{
	AUTO_FREE struct binary_functions *own = malloc(sizeof(*own));

	if (own) {
		*own = (struct binary_functions){.object = object};
		if (take_blocks(shared, own))
			shared->found = take_pointer(own);
		else
			functions_close(own);
	}
	sem_post(&shared->is_helped);
}

/* After a shortage of its own, the object fails the probe. */
void shared_analysis_lead(struct shared_analysis *shared)
{
	struct binary_functions *functions = &shared->matched->functions;

	take_blocks(shared, functions);
	while (sem_wait(&shared->is_helped) < 0)
		continue;
	functions->others = shared->found;
}
