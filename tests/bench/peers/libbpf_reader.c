/*
 * usage: libbpf_reader OBJECT integers|text=PREFIX FILE PROVIDER NAME...
 *
 * What reader.c does, with libbpf and the programs in OBJECT. It probes FILE in every process.
 */
#include <bpf/libbpf.h>
#include <signal.h>

#include "../../targets/target.h"
#include "../bench.h"
#include "libbpf_record.h"

#define POLL_MS 50
#define TEXT_OPTION "text="

enum argument {
	OBJECT = 1,
	KIND,
	FILE_PATH,
	PROVIDER,
	FIRST_NAME
};

static volatile sig_atomic_t interrupted;
static const char *prefix;
static size_t prefix_length;
static long delivered;

static void interrupt(int number UNUSED)
{
	interrupted = 1;
}

static int check_integers(void *context UNUSED, void *data, size_t size UNUSED)
{
	const struct integers_record *record = data;

	CHECK(record->head.time && record->second == second_argument(record->first));
	delivered++;
	return 0;
}

static int check_text(void *context UNUSED, void *data, size_t size UNUSED)
{
	const struct text_record *record = data;

	CHECK(strncmp(record->text, prefix, prefix_length) == 0);
	delivered++;
	return 0;
}

static struct ring_buffer *attach(struct bpf_object *object, char **argv)
{
	bool is_text = strncmp(argv[KIND], TEXT_OPTION, strlen(TEXT_OPTION)) == 0;
	struct bpf_program *program =
		bpf_object__find_program_by_name(object, is_text ? "text" : "integers");

	prefix = is_text ? argv[KIND] + strlen(TEXT_OPTION) : "";
	prefix_length = strlen(prefix);
	for (char **name = argv + FIRST_NAME; *name; name++)
		CHECK(bpf_program__attach_usdt(program, -1, argv[FILE_PATH], argv[PROVIDER], *name,
					       NULL));
	return ring_buffer__new(bpf_object__find_map_fd_by_name(object, "ring"),
				is_text ? check_text : check_integers, NULL, NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc > FIRST_NAME);

	struct bpf_object *object = bpf_object__open(argv[OBJECT]);

	CHECK(object && bpf_object__load(object) == 0);

	struct ring_buffer *ring = attach(object, argv);
	__u32 key = 0;
	__u64 lost;

	CHECK(ring);
	signal(SIGINT, interrupt);
	say("ready");
	while (!interrupted)
		if (ring_buffer__poll(ring, POLL_MS) == 0)
			ring_buffer__consume(ring);
	CHECK(ring_buffer__consume(ring) >= 0);
	CHECK(bpf_map__lookup_elem(bpf_object__find_map_by_name(object, "lost"), &key, sizeof(key),
				   &lost, sizeof(lost), 0) == 0);
	say("delivered=%ld lost=%llu", delivered, lost);
	return 0;
}
