/* A user of libsdtprovider that answers each command on its input with one line. */
#include <pthread.h>
#include <sdt/provider.h>
#include <sys/wait.h>

#include "target.h"

#ifndef WITHOUT_KERNEL_HEADERS
#include <linux/filter.h>
#include <linux/seccomp.h>
#endif

#define THREADS 4
#define MANY 10000

#define MUST(provider, call) check_at((call) == 0, sdt_provider_error(provider), __FILE__, __LINE__)

static struct sdt_provider *vm, *crowd;
static struct sdt_marker *none, *call, *integers, *all, *many[MANY];
static long fired;

static void define(void)
{
	static const enum sdt_type types[] = {SDT_I8,  SDT_U8,	    SDT_I16,	SDT_U16,
					      SDT_I32, SDT_U32,	    SDT_I64,	SDT_U64,
					      SDT_I8,  SDT_POINTER, SDT_STRING, SDT_F64};

	MUST(NULL, sdt_provider_new("vm", &vm));
	MUST(vm, sdt_provider_add(vm, "none", NULL, 0, &none));
	MUST(vm, sdt_provider_add(vm, "call", (enum sdt_type[]){SDT_I64, SDT_STRING}, 2, &call));
	MUST(vm, sdt_provider_add(vm, "integers", types, 9, &integers));
	MUST(vm, sdt_provider_add(vm, "all", types, 12, &all));
}

static long load(long unused UNUSED)
{
	int result = sdt_provider_load(vm);

	if (result < 0)
		dprintf(STDERR_FILENO, "%s\n", sdt_provider_error(vm));
	return result;
}

static long unload(long unused UNUSED)
{
	return sdt_provider_unload(vm);
}

static long enabled(long unused UNUSED)
{
	CHECK(sdt_marker_enabled(call) == (sdt_marker_enabled)(call));
	CHECK(sdt_marker_enabled(call) == (*sdt_marker_semaphore(call) != 0));
	return *sdt_marker_semaphore(call);
}

/* Returns how many found the marker enabled. Hits are numbered from 1 through the whole run. */
static long fire(long count)
{
	char name[] = "main";
	long done = 0;

	for (; done < count && sdt_marker_enabled(call); done++) {
		long number = __atomic_add_fetch(&fired, 1, __ATOMIC_RELAXED);

		sdt_marker_fire(call, (union sdt_value[]){{.i64 = number}, {.str = name}});
	}
	return done;
}

static long fire_types(long unused UNUSED)
{
	char text[] = "text";
	union sdt_value values[SDT_MAX_ARGUMENTS];

	for (int i = 0; i < 9; i++)
		values[i].i64 = -1 - i;
	values[9].ptr = (void *)0x1234;
	values[10].str = text;
	values[11].f64 = -2.5;
	sdt_marker_fire(none, NULL);
	sdt_marker_fire(integers, values);
	sdt_marker_fire(all, values);
	return 0;
}

static void *fire_in_thread(void *count)
{
	return (void *)fire((long)count);
}

static long fire_in_threads(long count)
{
	pthread_t threads[THREADS];
	long total = 0;
	void *done;

	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, fire_in_thread, (void *)count) == 0);
	for (int i = 0; i < THREADS; i++) {
		CHECK(pthread_join(threads[i], &done) == 0);
		total += (long)done;
	}
	return total;
}

/* A second provider, with markers m0, m1 and so on. */
static long load_crowd(long count)
{
	char name[32];

	MUST(NULL, sdt_provider_new("crowd", &crowd));
	for (long i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "m%ld", i);
		MUST(crowd, sdt_provider_add(crowd, name, (enum sdt_type[]){SDT_I32}, 1, &many[i]));
	}
	MUST(crowd, sdt_provider_load(crowd));
	return 0;
}

static long fire_crowd(long count)
{
	long done = 0;

	for (long i = 0; i < count; i++) {
		if (sdt_marker_enabled(many[i])) {
			sdt_marker_fire(many[i], &(union sdt_value){.i64 = i});
			done++;
		}
	}
	return done;
}

/* The child takes over the commands. */
static long become_child(long unused UNUSED)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (child) {
		CHECK(waitpid(child, &status, 0) == child);
		_exit(status != 0);
	}
	allow_tracers();
	return getpid();
}

static long close_strays(long unused UNUSED)
{
	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
		close(fd);
	return 0;
}

static long forbid_memfd(long unused UNUSED)
{
#ifdef WITHOUT_KERNEL_HEADERS
	return -1;
#else
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){COUNT_OF(filter), filter});
#endif
}

static const struct {
	const char *name;
	long (*run)(long argument);
} commands[] = {
	{"load", load},		 {"unload", unload},	     {"enabled", enabled},
	{"fire", fire},		 {"types", fire_types},	     {"threads", fire_in_threads},
	{"crowd", load_crowd},	 {"fire-crowd", fire_crowd}, {"fork", become_child},
	{"close", close_strays}, {"no-memfd", forbid_memfd},
};

static void obey(char *line)
{
	char *space = strchrnul(line, ' ');
	long argument = number(space);
	size_t i = 0;

	*space = '\0';
	while (strcmp(commands[i].name, line) != 0)
		CHECK(++i < COUNT_OF(commands));
	say("%ld", commands[i].run(argument));
}

/* Its arguments are commands too. */
int main(int argc, char **argv)
{
	char line[64];

	allow_tracers();
	define();
	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (hear(line, sizeof(line)))
		obey(line);
	sdt_provider_free(crowd);
	sdt_provider_free(vm);
	return 0;
}
