#include "backend/images.h"

#include <sys/resource.h>

#include "dwarf/close.h"

/*
 * Files may take one in this many of the host's descriptors. Further files are held by their
 * mappings alone.
 */
#define DESCRIPTOR_SHARE 4

#define MOST_IDLE 16

void image_free(struct image *image)
{
	if (image->path)
		object_close(image->object);
	else
		perf_map_free(&image->perf_map);
	free(image);
}

/* ---- Files ---- */

static bool has_same_contents(const struct stat *a, const struct stat *b)
{
	return a->st_size == b->st_size && !memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim));
}

static bool has_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The inode of a closed file may have gone to another, which only the ctime is sure to show. */
static bool comes_back(const struct image *closed, const struct stat *identity)
{
	const struct stat *before = &closed->identity;

	return !closed->object && has_same_inode(before, identity) &&
	       has_same_contents(before, identity) &&
	       !memcmp(&before->st_ctim, &identity->st_ctim, sizeof(before->st_ctim));
}

struct object *image_object(const struct image *image)
{
	struct stat now;

	if (!image->object)
		return NULL;
	if (object_fd(image->object) >= 0
		    ? fstat(object_fd(image->object), &now) < 0
		    : stat(image->path, &now) < 0 || !has_same_inode(&now, &image->identity))
		return image->object;
	return has_same_contents(&now, &image->identity) ? image->object : NULL;
}

static void make_idle(struct images *images, struct image *image)
{
	images->out_of_memory |= !vec_push(&images->idle, image);
	images->has_new_idle = true;
}

/* Takes the place of the key's earlier file, which lives on for its users and its frames. */
static struct image *new_file(struct images *images, uint64_t key, const char *path)
{
	struct image *earlier = map_get(&images->files, key);
	struct image *image = calloc(1, sizeof(*image) + strlen(path) + 1);

	if (!image || !vec_reserve(&images->retired, 1) || !map_put(&images->files, key, image)) {
		free(image);
		return NULL;
	}
	if (earlier)
		images->retired.items[images->retired.count++] = earlier;
	image->path = memcpy(image + 1, path, strlen(path) + 1);
	image->key = key;
	return image;
}

struct image *images_add_file(struct images *images, uint64_t key, struct object *object)
{
	struct image *image = map_get(&images->files, key);
	struct stat identity = {0};
	struct rlimit limit;

	fstat(object_fd(object), &identity);
	if (image && image->object && has_same_inode(&image->identity, &identity) &&
	    has_same_contents(&image->identity, &identity)) {
		object_close(object);
		return image;
	}
	if (!image || !comes_back(image, &identity))
		image = new_file(images, key, object_path(object));
	if (!image) {
		images->out_of_memory = true;
		object_close(object);
		return NULL;
	}
	image->object = object;
	image->identity = identity;
	image->is_ended = false;
	object_set_debug_dirs(object, images->debug_dirs);
	images->open_count++;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	    images->open_count > limit.rlim_cur / DESCRIPTOR_SHARE)
		object_drop_fd(object);
	make_idle(images, image);
	return image;
}

struct image *images_find(const struct images *images, uint64_t key)
{
	struct image *image = map_get(&images->files, key);

	return image && image->object ? image : NULL;
}

void images_hold(struct images *images, struct image *image)
{
	if (!image->is_held)
		images_use(images, image);
	image->is_held = true;
	image->is_ended = false;
}

void images_end(struct images *images, uint64_t key)
{
	struct image *image = images_find(images, key);

	if (!image || !image->is_held)
		return;
	image->is_held = false;
	image->is_ended = true;
	images_release(images, image);
}

static bool may_come_back(const struct image *image)
{
	struct stat now;

	return !image->is_ended && fstat(object_fd(image->object), &now) == 0 && now.st_nlink;
}

struct image *images_next_to_close(struct images *images)
{
	if (!images->has_new_idle)
		return NULL;
	vec_each(image, &images->idle)
		if (images->idle.count > MOST_IDLE || !may_come_back(*image))
			return *image;
	images->has_new_idle = false;
	return NULL;
}

void images_close(struct images *images, struct image *image)
{
	vec_remove_value(&images->idle, image);
	object_close(take_pointer(image->object));
	images->open_count--;
	if (image->has_frames)
		return;
	if (map_get(&images->files, image->key) == image)
		map_remove(&images->files, image->key);
	else
		vec_remove_value(&images->retired, image);
	image_free(image);
}

/* ---- Generated code ---- */

struct image *image_new_generated(const struct perf_map_home *home)
{
	struct image *image = calloc(1, sizeof(*image));

	if (image)
		perf_map_init(&image->perf_map, home);
	return image;
}

/* The host may still ask for the names of frames in this generated code, so then it is kept. */
bool images_retire(struct images *images, struct image *image)
{
	if (!image->has_frames) {
		image_free(image);
		return true;
	}
	perf_map_finish(&image->perf_map);
	return vec_push(&images->retired, image);
}

/* ---- Users ---- */

void images_use(struct images *images, struct image *image)
{
	if (image->users++ == 0)
		vec_remove_value(&images->idle, image);
}

void images_release(struct images *images, struct image *image)
{
	if (--image->users == 0)
		make_idle(images, image);
}

void images_free(struct images *images)
{
	struct image *image;

	map_each(image, &images->files)
		image_free(image);
	vec_each(retired, &images->retired)
		image_free(*retired);
	map_free(&images->files);
	vec_free(&images->idle);
	vec_free(&images->retired);
}
