#include "resolve/object_cache.h"

#include "base/shortage.h"
#include "dwarf/close.h"

static bool is_same(const struct cached_object *a, const struct cached_object *b)
{
	const struct stat *left = &a->identity, *right = &b->identity;

	return left->st_dev == right->st_dev && left->st_ino == right->st_ino &&
	       left->st_size == right->st_size &&
	       !memcmp(&left->st_ctim, &right->st_ctim, sizeof(left->st_ctim)) &&
	       !strcmp(object_path(a->object), object_path(b->object));
}

/* The smallest file makes room, since it is the cheapest to read again. */
struct object *object_cache_share(struct object_cache *cache, struct object *object)
{
	struct cached_object new = {.object = object}, *place = cache->files;

	fstat(object_fd(object), &new.identity);
	for (size_t i = 0; i < ARRAY_SIZE(cache->files); i++) {
		struct cached_object *known = &cache->files[i];

		if (known->object && is_same(known, &new)) {
			place = known;
			break;
		}
		if (known->identity.st_size < place->identity.st_size)
			place = known;
	}
	shortage_watch();
	if (place->object && is_same(place, &new) && object_vouch(place->object, 0, NULL) == 0) {
		object_close(object);
		return place->object;
	}
	object_close(place->object);
	*place = new;
	object_set_debug_dirs(object, cache->debug_dirs);
	object_set_cancel(object, cache->cancel);
	return object;
}

void object_cache_clear(struct object_cache *cache)
{
	for (size_t i = 0; i < ARRAY_SIZE(cache->files); i++) {
		object_close(cache->files[i].object);
		cache->files[i] = (struct cached_object){0};
	}
}
