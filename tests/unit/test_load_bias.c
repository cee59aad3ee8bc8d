/* The real loader, stopped at each of its system calls, for the layouts of four linkers. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "base/map.h"
#include "dwarf/close.h"
#include "proc/load_bias.h"
#include "proc/mapped_file.h"
#include "proc/maps.h"
#include "unit/workshop.h"

#define DEADLINE_SECONDS 60
#define ALL_PAGES_IN_ORDER "-fuse-ld=lld -Wl,-z,separate-loadable-segments"

static const char *const linkers[] = {
	"-fuse-ld=bfd",
	"-fuse-ld=bfd -Wl,-z,norelro",
	"-fuse-ld=bfd -Wl,-z,noseparate-code",
	"-fuse-ld=bfd -Wl,-z,max-page-size=0x10000",
	"-fuse-ld=bfd -Wl,--section-start=.far=0x40000", /* two executable segments */
	"-fuse-ld=gold",
	"-fuse-ld=lld",
	ALL_PAGES_IN_ORDER, /* the reservation already shows each page in its place */
	"-fuse-ld=lld -Wl,-z,separate-loadable-segments,--no-rosegment",
	"-fuse-ld=mold",
};
static const int bss_sizes[] = {1, 20000};

static void build(const char *linker, int bss_size)
{
	workshop_enter("gcc ld.gold ld.lld ld.mold");
	REQUIRE(shell(
		"rm -f plugin.so; echo 'int data = 1; char bss[%d]; int near(void) { return data; }"
		"__attribute__((section(\".far\"))) int far(void) { return bss[0]; }' | "
		"gcc -xc -O2 -fPIC -shared %s -o plugin.so -",
		bss_size, linker));
}

static bool is_plugin_code(const struct mapping *mapping)
{
	return mapping->executable && strstr(mapping->path, "/plugin.so");
}

/* Whether any executable mapping is part of a complete load. All such must agree. */
static bool find_bias(const struct maps *maps, const struct object *object, uint64_t *out)
{
	bool found = false;
	uint64_t bias;

	vec_each(mapping, &maps->mappings) {
		if (!is_plugin_code(mapping) || !mapping_load_bias(maps, mapping, object, &bias))
			continue;
		CU_ASSERT(!found || bias == *out);
		*out = bias;
		found = true;
	}
	return found;
}

/* Where the data and the last byte of .bss would be written to, as one number. */
static uint64_t writable_state(const struct maps *maps, const struct object *object, uint64_t bias)
{
	size_t count;
	const struct segment *last = object_segments(object, &count) + count - 1;
	const struct mapping *data =
		maps_find(maps, bias + last->link_address + last->file_size - 1);
	const struct mapping *bss =
		maps_find(maps, bias + last->link_address + last->memory_size - 1);

	REQUIRE(data && bss);

	const uint64_t state[] = {data->writable, data->start - data->file_offset, bss->writable,
				  bss->inode};

	return hash_bytes(0, state, sizeof(state));
}

static void load_and_report(int pipe_fd)
{
	struct link_map *link;

	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0)
		_exit(1);

	void *handle = dlopen("./plugin.so", RTLD_NOW);

	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &link) < 0 ||
	    write(pipe_fd, &link->l_addr, sizeof(link->l_addr)) < 0)
		_exit(1);
	raise(SIGUSR1);
	_exit(0);
}

static void follow_one_load(const char *linker)
{
	struct object *object = workshop_open("plugin.so");
	uint64_t bias = 0, first_bias = 0, first_state = 0;
	size_t early_stops = 0;
	struct maps maps = {0};
	uintptr_t truth;
	int status, channel[2];

	REQUIRE(pipe(channel) == 0);

	pid_t pid = fork();

	if (pid == 0)
		load_and_report(channel[1]);
	alarm(DEADLINE_SECONDS);
	while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) &&
	       WSTOPSIG(status) != SIGUSR1) {
		REQUIRE(ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL) == 0);
		REQUIRE(maps_read(&maps, pid, NULL) == 0);

		bool complete = find_bias(&maps, object, &bias);

		CHECK(complete || !first_bias, "%s: a complete load became incomplete", linker);
		if (complete && !first_bias) {
			first_bias = bias;
			first_state = writable_state(&maps, object, bias);
		}
		vec_each(mapping, &maps.mappings)
			early_stops += !complete && is_plugin_code(mapping);
		REQUIRE(ptrace(PTRACE_SYSCALL, pid, NULL, NULL) == 0);
	}
	REQUIRE(WIFSTOPPED(status) && read(channel[0], &truth, sizeof(truth)) == sizeof(truth));
	CHECK(first_bias == truth && bias == truth, "%s: wrong bias", linker);
	CHECK(first_state == writable_state(&maps, object, truth), "%s: complete too soon", linker);
	CHECK(early_stops > 0, "%s: no unfinished load was seen", linker);

	kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	alarm(0);
	close(channel[0]);
	close(channel[1]);
	maps_free(&maps);
	object_close(object);
}

static void protect(const struct segment *segment, uint64_t bias, int protection)
{
	uint64_t start = align_down(bias + segment->link_address, page_size());
	uint64_t end = bias + segment->link_address + segment->memory_size;

	REQUIRE(mprotect((void *)(uintptr_t)start, end - start, protection) == 0);
}

static void change_protections(const char *linker, int bss_size)
{
	static const int protections[] = {PROT_READ, PROT_NONE, PROT_READ | PROT_WRITE};
	/* Read-only, its data gives the very same maps as the reservation did. */
	bool looks_reserved = strcmp(linker, ALL_PAGES_IN_ORDER) == 0 && bss_size == 1;
	struct object *object = workshop_open("plugin.so");
	void *handle = dlopen("./plugin.so", RTLD_NOW);
	struct maps maps = {0};
	struct link_map *link;
	uint64_t bias = 0;
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	REQUIRE(handle && dlinfo(handle, RTLD_DI_LINKMAP, &link) == 0);
	for (size_t i = looks_reserved ? 1 : 0; i < ARRAY_SIZE(protections); i++) {
		protect(&segments[count - 1], link->l_addr, protections[i]);
		REQUIRE(maps_read(&maps, getpid(), NULL) == 0);
		CHECK(find_bias(&maps, object, &bias) && bias == link->l_addr, "%s: protection %d",
		      linker, protections[i]);
	}
	dlclose(handle);
	maps_free(&maps);
	object_close(object);
}

static void a_load_is_complete_from_its_last_mapping_on(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(bss_sizes); j++) {
			build(linkers[i], bss_sizes[j]);
			follow_one_load(linkers[i]);
			change_protections(linkers[i], bss_sizes[j]);
		}
	}
}

static void a_plain_mapping_of_the_file_is_no_load(void)
{
	static const int kinds[] = {MAP_PRIVATE, MAP_SHARED};

	for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
		build(linkers[i], 1);

		struct object *object = workshop_open("plugin.so");
		struct maps maps = {0};
		uint64_t bias;

		for (size_t j = 0; j < ARRAY_SIZE(kinds); j++) {
			void *view = mmap(NULL, 1 << 20, PROT_READ | PROT_EXEC, kinds[j],
					  object_fd(object), 0);

			REQUIRE(view != MAP_FAILED && maps_read(&maps, getpid(), NULL) == 0);
			CHECK(!find_bias(&maps, object, &bias), "%s", linkers[i]);
			munmap(view, 1 << 20);
		}
		maps_free(&maps);
		object_close(object);
	}
}

static int check_loaded_file(struct dl_phdr_info *info, size_t size, void *context)
{
	(void)size;
	for (const ElfW(Phdr) *header = info->dlpi_phdr;
	     header < info->dlpi_phdr + info->dlpi_phnum; header++) {
		const struct mapping *mapping =
			maps_find(context, info->dlpi_addr + header->p_vaddr);
		struct object *object;
		uint64_t bias;

		if (header->p_type != PT_LOAD || !(header->p_flags & PF_X) || !mapping->inode)
			continue;
		REQUIRE(mapping_open(getpid(), mapping, &object, NULL) == 0);
		CHECK(mapping_load_bias(context, mapping, object, &bias) && bias == info->dlpi_addr,
		      "%s", mapping->path);
		object_close(object);
	}
	return 0;
}

static void this_process_agrees_with_its_loader(void)
{
	struct maps maps = {0};

	REQUIRE(maps_read(&maps, getpid(), NULL) == 0);
	dl_iterate_phdr(check_loaded_file, &maps);
	maps_free(&maps);
}

UNIT_MAIN("load bias", TEST(a_load_is_complete_from_its_last_mapping_on),
	  TEST(a_plain_mapping_of_the_file_is_no_load), TEST(this_process_agrees_with_its_loader))
