#include "resolve/ranking.h"

#include <stdio.h>
#include <string.h>

#define SUGGESTION_SPREAD 2 /* a name this much further off than the nearest is no help */

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left;
	const struct suggestion *b = right;

	return a->distance != b->distance ? COMPARE(a->distance, b->distance)
					  : strcmp(a->text, b->text);
}

void ranking_offer(struct ranking *ranking, size_t distance, const char *provider, const char *name)
{
	struct suggestion *newcomer = &ranking->items[ranking->count];

	newcomer->distance = distance;
	snprintf(newcomer->text, sizeof(newcomer->text), "%s%s%s", provider ? provider : "",
		 provider ? ":" : "", name);
	for (size_t i = 0; i < ranking->count; i++)
		if (!strcmp(ranking->items[i].text, newcomer->text))
			return;
	qsort(ranking->items, ranking->count + 1, sizeof(*newcomer), compare_suggestions);
	ranking->count = MIN(ranking->count + 1, SUGGESTIONS);
}

int ranking_append(const struct ranking *ranking, struct error *err)
{
	const struct suggestion *items = ranking->items;
	size_t count = ranking->count;

	while (count > 1 && items[count - 1].distance > items[0].distance + SUGGESTION_SPREAD)
		count--;
	for (size_t i = 0; err && i < count; i++) {
		const char *first = count == 1 ? "; the nearest is" : "; the nearest are";
		const char *later = i + 1 == count ? " and" : ",";

		error_set(err, ENOENT, "%s%s %s", err->text, i ? later : first, items[i].text);
	}
	return -ENOENT;
}
