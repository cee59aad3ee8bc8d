#include "aggregate/marker_pairs.h"

#include "base/marker_names.h"
#include "base/shared.h"

static const struct {
	const char *start, *end;
} suffixes[] = {{"entry", "return"}, {"start", "done"}, {"begin", "end"}, {"start", "end"}};

bool marker_pairs_add(struct marker_pairs *pairs, const struct sdtrace_probe *probe)
{
	return vec_push(&pairs->probes, (struct named_probe){.probe = probe});
}

static bool learn_new_sites(struct marker_pairs *pairs)
{
	vec_each(named, &pairs->probes) {
		for (; named->sites_seen < named->probe->sites.count; named->sites_seen++) {
			const char *name =
				named->probe->sites.items[named->sites_seen]->public.name;

			if (!bytes_map_obtain(&pairs->names, name, strlen(name), 0))
				return false;
		}
	}
	return true;
}

/* Whether `name` ends in `own`, and the same with `other` in its place is traced too. */
static bool has_partner(struct marker_pairs *pairs, const char *name, const char *own,
			const char *other)
{
	struct key *key = &pairs->key;

	if (strcmp(marker_suffix(name), own) != 0)
		return false;
	key_clear(key);
	key_add(key, name, strlen(name) - strlen(own));
	key_add(key, other, strlen(other));
	return bytes_map_get(&pairs->names, key->bytes.items, key->bytes.count);
}

static enum feed_role find_role(struct marker_pairs *pairs, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (has_partner(pairs, name, suffixes[i].start, suffixes[i].end))
			return FEED_START;
		if (has_partner(pairs, name, suffixes[i].end, suffixes[i].start))
			return FEED_END;
	}
	return FEED_PLAIN;
}

/*
 * Markers with one stem share a pair, since an `end` may follow a `start` or a `begin`. Only
 * `entry` and `return` have a pair of their own.
 */
static struct pair *find_pair(struct marker_pairs *pairs, const char *name)
{
	const char *suffix = marker_suffix(name);
	bool is_call = !strcmp(suffix, "entry") || !strcmp(suffix, "return");
	struct key *key = &pairs->key;

	key_clear(key);
	key_add(key, &is_call, sizeof(is_call));
	key_add(key, name, marker_stem(name));
	return bytes_map_obtain(&pairs->pairs, key->bytes.items, key->bytes.count,
				sizeof(struct pair));
}

const struct marker *marker_pairs_find(struct marker_pairs *pairs, const struct sdtrace_site *site)
{
	struct marker *marker = map_obtain(&pairs->markers, (uintptr_t)site, sizeof(*marker));

	if (marker && !marker->pair && learn_new_sites(pairs)) {
		marker->role = find_role(pairs, site->name);
		marker->pair = find_pair(pairs, site->name);
	}
	return marker && marker->pair && !pairs->key.out_of_memory ? marker : NULL;
}

void marker_pairs_free(struct marker_pairs *pairs)
{
	struct pair *pair;

	bytes_map_each(pair, &pairs->pairs)
		shared_drop(pair->id);
	bytes_map_free(&pairs->pairs);
	bytes_map_free(&pairs->names);
	map_free_values(&pairs->markers);
	vec_free(&pairs->probes);
	vec_free(&pairs->key.bytes);
}
