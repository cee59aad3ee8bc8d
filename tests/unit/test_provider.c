/* libsdtprovider with no tracer: its errors, and what it leaves behind. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sdt/provider.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "unit.h"

#define FAILS(call, code, words)                                                \
	do {                                                                    \
		CU_ASSERT_EQUAL(call, -(code));                                 \
		CU_ASSERT(strstr(sdt_provider_error(provider), words) != NULL); \
	} while (0)

static struct sdt_provider *provider;
static struct sdt_marker *marker;

static void make(void)
{
	CU_ASSERT_FATAL(sdt_provider_new("unit", &provider) == 0);
	CU_ASSERT_FATAL(sdt_provider_add(provider, "first", NULL, 0, &marker) == 0);
}

static int mappings_with(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	int count = 0;

	while (maps && fgets(line, sizeof(line), maps))
		count += strstr(line, text) != NULL;
	if (maps)
		fclose(maps);
	return count;
}

/* How many descriptors of providers there are, and the last of them. */
static int find_descriptors(int *last)
{
	char path[64];
	int count = 0;

	for (int fd = 0; fd < 256; fd++) {
		char target[64] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "sdt-unit")) {
			*last = fd;
			count++;
		}
	}
	return count;
}

static void bad_names(void)
{
	char longest[SDT_MAX_NAME + 2] = "";
	const char *names[] = {NULL, "", "1a", "a b", "a:b", "a-b", "a/b", "é", "a\n", longest};

	memset(longest, 'n', SDT_MAX_NAME + 1);
	make();
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		struct sdt_provider *other = provider;
		struct sdt_marker *added = marker;

		CU_ASSERT(sdt_provider_new(names[i], &other) == -EINVAL && !other);
		FAILS(sdt_provider_add(provider, names[i], NULL, 0, &added), EINVAL, "letters");
		CU_ASSERT(!added);
	}
	CU_ASSERT(strstr(sdt_provider_error(NULL), "letters") != NULL);
	sdt_provider_free(provider);

	longest[SDT_MAX_NAME] = '\0';
	CU_ASSERT_FATAL(sdt_provider_new(longest, &provider) == 0);
	CU_ASSERT(sdt_provider_add(provider, longest, NULL, 0, &marker) == 0);
	CU_ASSERT(sdt_provider_load(provider) == 0);
	sdt_provider_free(provider);
}

static void bad_markers(void)
{
	enum sdt_type types[SDT_MAX_ARGUMENTS + 1] = {SDT_I8, SDT_F64 + 1};

	make();
	FAILS(sdt_provider_add(provider, "first", types, 1, &marker), EEXIST, "unit:first");
	FAILS(sdt_provider_add(provider, "a", types, 13, &marker), E2BIG, "12");
	FAILS(sdt_provider_add(provider, "a", types, 2, &marker), EINVAL, "arg1");
	FAILS(sdt_provider_add(provider, "a", types + 2, 1, &marker), EINVAL, "arg0");
	FAILS(sdt_provider_add(provider, "a", NULL, 1, &marker), EINVAL, "arg0");
	FAILS(sdt_provider_add(provider, "a", NULL, 0, NULL), EINVAL, "nowhere");
	CU_ASSERT(sdt_provider_add(provider, "a", types, 1, &marker) == 0);
	sdt_provider_free(provider);
}

static void nothing_at_all(void)
{
	CU_ASSERT(sdt_provider_new("a", NULL) == -EINVAL);
	CU_ASSERT(sdt_provider_add(NULL, "a", NULL, 0, &marker) == -EINVAL);
	CU_ASSERT(sdt_provider_load(NULL) == -EINVAL && sdt_provider_unload(NULL) == -EINVAL);
	CU_ASSERT(!(sdt_marker_enabled)(NULL));
	sdt_marker_fire(NULL, NULL);
	sdt_provider_free(NULL);
}

static void wrong_order(void)
{
	struct sdt_marker *late;

	CU_ASSERT_FATAL(sdt_provider_new("unit", &provider) == 0);
	FAILS(sdt_provider_load(provider), ENODATA, "no marker");
	CU_ASSERT_FATAL(sdt_provider_add(provider, "first", NULL, 0, &marker) == 0);
	FAILS(sdt_provider_unload(provider), EALREADY, "not loaded");
	sdt_marker_fire(marker, NULL);
	CU_ASSERT(sdt_provider_load(provider) == 0);
	FAILS(sdt_provider_load(provider), EALREADY, "loaded already");
	FAILS(sdt_provider_add(provider, "late", NULL, 0, &late), EBUSY, "unload it first");
	CU_ASSERT(sdt_provider_unload(provider) == 0);
	sdt_marker_fire(marker, NULL);
	CU_ASSERT(!sdt_marker_enabled(marker));
	CU_ASSERT(sdt_provider_add(provider, "late", NULL, 0, &late) == 0);
	CU_ASSERT(sdt_provider_load(provider) == 0);
	CU_ASSERT(sdt_marker_semaphore(late) == sdt_marker_semaphore(marker) + 1);
	sdt_provider_free(provider);
}

static void leaves_nothing(void)
{
	int fd = -1, executable_stacks = mappings_with("rwxp");

	make();
	for (int i = 0; i < 50; i++) {
		CU_ASSERT(sdt_provider_load(provider) == 0);
		CU_ASSERT(find_descriptors(&fd) == 1 && fcntl(fd, F_GETFD) == FD_CLOEXEC);
		CU_ASSERT(sdt_provider_unload(provider) == 0);
	}
	CU_ASSERT(sdt_provider_load(provider) == 0);
	CU_ASSERT(mappings_with("sdt-unit") > 0 && mappings_with("rwxp") == executable_stacks);
	sdt_provider_free(provider);
	CU_ASSERT(mappings_with("sdt-unit") == 0 && find_descriptors(&fd) == 0);
}

static void its_descriptor_is_closed_and_reused(void)
{
	int fd = -1;

	make();

	struct sdt_provider *first = provider;
	struct sdt_marker *first_marker = marker;

	CU_ASSERT_FATAL(sdt_provider_load(first) == 0 && find_descriptors(&fd) == 1);
	close(fd);
	make();
	CU_ASSERT(sdt_provider_load(provider) == 0);
	CU_ASSERT(sdt_marker_semaphore(marker) != sdt_marker_semaphore(first_marker));
	CU_ASSERT(dup2(STDOUT_FILENO, fd) == fd);
	sdt_provider_free(first);
	CU_ASSERT(close(fd) == 0);
	sdt_provider_free(provider);
}

static void load_under_limit(int resource, int code, const char *words)
{
	struct rlimit before;

	make();
	CU_ASSERT_FATAL(getrlimit(resource, &before) == 0);
	CU_ASSERT_FATAL(setrlimit(resource, &(struct rlimit){1, before.rlim_max}) == 0);

	int result = sdt_provider_load(provider);

	setrlimit(resource, &before);
	FAILS(result, code, words);
	sdt_marker_fire(marker, NULL);
	CU_ASSERT(sdt_provider_load(provider) == 0);
	sdt_provider_free(provider);
}

static void limits_are_named(void)
{
	load_under_limit(RLIMIT_NOFILE, EMFILE, "ulimit -n");
	load_under_limit(RLIMIT_FSIZE, EFBIG, "ulimit -f");
}

static void *keep_firing(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		if (!sdt_marker_enabled(marker))
			sdt_marker_fire(marker, NULL);
	return NULL;
}

static void loads_while_another_thread_fires(void)
{
	for (int i = 0; i < 20; i++) {
		pthread_t thread;
		bool stop = false;

		make();
		CU_ASSERT_FATAL(pthread_create(&thread, NULL, keep_firing, &stop) == 0);
		CU_ASSERT(sdt_provider_load(provider) == 0);
		__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
		pthread_join(thread, NULL);
		sdt_provider_free(provider);
	}
}

UNIT_MAIN("provider", TEST(bad_names), TEST(bad_markers), TEST(nothing_at_all), TEST(wrong_order),
	  TEST(leaves_nothing), TEST(its_descriptor_is_closed_and_reused), TEST(limits_are_named),
	  TEST(loads_while_another_thread_fires))
