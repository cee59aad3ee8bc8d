/* Providers and their markers: the public calls. */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "sdt/internal.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define NAME_RULE "a name is 1 to 127 letters, digits and underscores, and starts with no digit"

struct sdt_provider {
	char name[SDT_MAX_NAME + 1];
	struct sdt_marker *markers; /* in the order they were added */
	struct sdt_marker **end;
	void *by_name; /* a tree of tsearch(), which owns them */
	struct sdt_library library;
	struct sdt_error error;
};

static const uint16_t never_raised;

static bool is_name(const char *name)
{
	size_t length = name ? strspn(name, NAME_CHARACTERS) : 0;

	return length > 0 && length <= SDT_MAX_NAME && !name[length] && !strchr(DIGITS, name[0]);
}

int sdt_provider_new(const char *name, struct sdt_provider **provider)
{
	if (provider)
		*provider = NULL;
	if (!provider || !is_name(name))
		return -EINVAL;

	struct sdt_provider *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	memcpy(made->name, name, strlen(name) + 1);
	made->end = &made->markers;
	*provider = made;
	return 0;
}

void sdt_provider_free(struct sdt_provider *provider)
{
	if (!provider)
		return;
	if (provider->library.handle)
		sdt_library_unload(&provider->library);
	tdestroy(provider->by_name, free);
	free(provider);
}

const char *sdt_provider_error(const struct sdt_provider *provider)
{
	return provider ? provider->error.text
			: "there is no provider: memory ran out, or its name is bad; " NAME_RULE;
}

static int check_marker(struct sdt_provider *provider, const char *name, const enum sdt_type *types,
			size_t count)
{
	struct sdt_error *err = &provider->error;

	if (!is_name(name))
		return sdt_fail(err, EINVAL, "\"%.140s\" cannot name a marker: " NAME_RULE,
				name ? name : "");
	if (provider->library.handle)
		return sdt_fail(err, EBUSY,
				"cannot add %s:%s to a loaded provider; unload it first",
				provider->name, name);
	if (count > SDT_MAX_ARGUMENTS)
		return sdt_fail(err, E2BIG, "%s:%s has %zu arguments, and the most is %d",
				provider->name, name, count, SDT_MAX_ARGUMENTS);
	for (size_t i = 0; i < count; i++)
		if (!types || types[i] < SDT_I8 || types[i] > SDT_F64)
			return sdt_fail(err, EINVAL,
					"%s:%s: arg%zu needs a type from enum sdt_type",
					provider->name, name, i);
	return 0;
}

static struct sdt_marker *marker_new(const char *name, const enum sdt_type *types, size_t count)
{
	size_t name_size = strlen(name) + 1;
	struct sdt_marker *marker = calloc(1, sizeof(*marker) + name_size);

	if (!marker)
		return NULL;
	marker->semaphore = &never_raised;
	marker->name = memcpy(marker + 1, name, name_size);
	marker->count = (uint8_t)count;
	for (size_t i = 0; i < count; i++)
		marker->types[i] = (uint8_t)types[i];
	return marker;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct sdt_marker *)a)->name, ((const struct sdt_marker *)b)->name);
}

int sdt_provider_add(struct sdt_provider *provider, const char *name, const enum sdt_type *types,
		     size_t count, struct sdt_marker **marker)
{
	if (marker)
		*marker = NULL;
	if (!provider)
		return -EINVAL;
	if (!marker)
		return sdt_fail(&provider->error, EINVAL, "there is nowhere to put the marker");

	int result = check_marker(provider, name, types, count);

	if (result < 0)
		return result;

	struct sdt_marker *made = marker_new(name, types, count);
	struct sdt_marker **node = made ? tsearch(made, &provider->by_name, compare_names) : NULL;

	if (!node || *node != made) {
		free(made);
		return node ? sdt_fail(&provider->error, EEXIST,
				       "%s:%s exists already; use that marker, or another name",
				       provider->name, name)
			    : sdt_fail(&provider->error, ENOMEM, "out of memory");
	}
	*marker = *provider->end = made;
	provider->end = &made->next;
	return 0;
}

/* Other threads may be firing the marker meanwhile. */
static void point(struct sdt_marker *marker, sdt_stub stub, const volatile uint16_t *semaphore)
{
	__atomic_store_n(&marker->stub, stub, __ATOMIC_RELEASE);
	__atomic_store_n(&marker->semaphore, semaphore, __ATOMIC_RELEASE);
}

int sdt_provider_load(struct sdt_provider *provider)
{
	const struct sdt_machine *machine = sdt_machine();
	struct sdt_image image;

	if (!provider)
		return -EINVAL;

	struct sdt_error *err = &provider->error;

	if (provider->library.handle)
		return sdt_fail(err, EALREADY, "provider %s is loaded already", provider->name);
	if (!provider->markers)
		return sdt_fail(err, ENODATA,
				"provider %s has no marker; add one before loading it",
				provider->name);
	if (!machine)
		return sdt_fail(err, ENOTSUP, "provider %s: markers need x86-64 or aarch64",
				provider->name);

	int result = sdt_image_build(machine, provider->name, provider->markers, &image);

	if (result < 0)
		return sdt_fail(err, -result, "provider %s: %s", provider->name,
				result == -EFBIG ? "too many markers; split it" : "out of memory");
	result = sdt_library_load(&provider->library, provider->name, &image, err);
	free(image.bytes);
	if (result < 0)
		return result;

	uintptr_t stub = provider->library.load_bias + image.stubs;
	const uint16_t *semaphore =
		(const uint16_t *)(provider->library.load_bias + image.semaphores);

	for (struct sdt_marker *marker = provider->markers; marker; marker = marker->next) {
		point(marker, (sdt_stub)stub, semaphore++);
		stub += SDT_STUB_SIZE;
	}
	return 0;
}

int sdt_provider_unload(struct sdt_provider *provider)
{
	if (!provider)
		return -EINVAL;
	if (!provider->library.handle)
		return sdt_fail(&provider->error, EALREADY, "provider %s is not loaded",
				provider->name);
	for (struct sdt_marker *marker = provider->markers; marker; marker = marker->next)
		point(marker, NULL, &never_raised);
	sdt_library_unload(&provider->library);
	return 0;
}

void sdt_marker_fire(const struct sdt_marker *marker, const union sdt_value *values)
{
	sdt_stub stub = marker ? __atomic_load_n(&marker->stub, __ATOMIC_ACQUIRE) : NULL;
	uint64_t a[SDT_MAX_ARGUMENTS] = {0};

	if (!stub)
		return;
	/* Volatile, or this becomes a call to memcpy(), which is slower and may be bound lazily. */
	for (size_t i = 0; values && i < marker->count; i++)
		a[i] = *(const volatile uint64_t *)&values[i].u64;
	stub(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

const volatile uint16_t *sdt_marker_semaphore(const struct sdt_marker *marker)
{
	return marker ? __atomic_load_n(&marker->semaphore, __ATOMIC_ACQUIRE) : &never_raised;
}

bool(sdt_marker_enabled)(const struct sdt_marker *marker)
{
	return *sdt_marker_semaphore(marker) != 0;
}
