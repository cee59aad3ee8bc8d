/* Cut and scribbled-on files: every query ends in an answer or a sentence, never in a crash. */
#include <fcntl.h>
#include <sys/mman.h>

#include "arch/dialects.h"
#include "base/vec.h"
#include "dwarf/close.h"
#include "dwarf/frame_address.h"
#include "dwarf/lines.h"
#include "elf/eh_frame.h"
#include "elf/entry_points.h"
#include "elf/notes.h"
#include "elf/pointers.h"
#include "elf/sdt_notes.h"
#include "elf/symbols.h"
#include "resolve/functions.h"
#include "unit/model_machine.h"
#include "unit/workshop.h"

struct tally {
	size_t refused;
	size_t listed;
};

/* Under emulation, a sample of the bytes has to do. */
static size_t stride(void)
{
	return getenv("SDTRACE_TEST_GUEST") ? 23 : 1;
}

static void ignore(void *context, uint64_t link_address)
{
	(void)context, (void)link_address;
}

static void query_note(struct object *object, const struct note *note)
{
	struct code_range range;
	struct operand operand;
	struct symbol symbol;
	const char *source;
	uint32_t line;
	size_t size;

	for (size_t i = 0; object_operand(object, note, i, &operand); i++)
		;
	if (object_function_at(object, note->link_address, &symbol))
		REQUIRE(strlen(symbol.name) < 1 << 20);
	object_line_at(object, note->link_address, &source, &line);
	object_code_range(object, note->link_address, &range);
	if (!note->dead) {
		const uint8_t *code = object_bytes(object, note->link_address, &size);

		REQUIRE(code && size > 0);
		REQUIRE(!object_facts(object)->dialect ||
			dialect_is_marker(object_facts(object)->dialect, code, size));
	}
}

static void query_functions(struct object *object)
{
	AUTO_VEC struct listed_functions functions = {0};
	const struct function_slot *slots;
	size_t count;

	functions_list(NULL, object, &functions, NULL);
	vec_each(function, &functions) {
		uint64_t link_address = function->shown.link_address;

		REQUIRE(!function->shown.version || strlen(function->shown.version) < 1 << 20);
		object_frame_address(object, link_address, &(uint16_t){0}, &(int64_t){0});
	}
	object_function_slots(object, &slots, &count, NULL);
	for (size_t i = 0; i < count; i++)
		object_pointer_at(object, slots[i].link_address, &(uint64_t){0});
}

static void query(int fd, struct tally *tally)
{
	const struct note *notes;
	struct object *object;
	struct error err = {0};
	size_t count;

	if (object_open_fd(dup(fd), "sample", &object, &err) < 0 ||
	    object_notes(object, &notes, &count, &err) < 0) {
		REQUIRE(strstr(err.text, "sample") && !strchr(err.text, '\n'));
		tally->refused++;
	} else {
		for (size_t i = 0; i < count; i++)
			query_note(object, &notes[i]);
		object_each_entry_point(object, ignore, NULL, NULL);
		query_functions(object);
		object_signature(object, &count);
		tally->listed++;
	}
	object_close(object);
}

static int load_sample(struct bytes *sample)
{
	int fd = memfd_create("sample", MFD_CLOEXEC);

	workshop_enter("g++ ld.lld");
	REQUIRE(shell("[ -e map ] || echo 'V { main; };' >map"));
	REQUIRE(shell("[ -e sample ] || g++ -O2 -g1 -fuse-ld=lld -o sample \"$DATA/entries.cc\" "
		      "-Wl,--export-dynamic-symbol=main,--version-script=map"));
	REQUIRE(fd >= 0 && bytes_read_file(sample, "sample") == 0);
	REQUIRE(write(fd, sample->items, sample->count) == (ssize_t)sample->count);
	return fd;
}

static void every_truncation_is_refused(void)
{
	AUTO_VEC struct bytes sample = {0};
	AUTO_CLOSE int fd = load_sample(&sample);
	struct tally tally = {0};

	query(fd, &tally);
	CU_ASSERT_EQUAL(tally.listed, 1);
	for (size_t step = sample.count / stride(); step-- > 0;) {
		size_t size = step * stride();

		REQUIRE(ftruncate(fd, (off_t)size) == 0);
		query(fd, &tally);
	}
	CU_ASSERT_EQUAL(tally.refused, sample.count / stride());
}

static void every_byte_can_be_wrong(void)
{
	AUTO_VEC struct bytes sample = {0};
	AUTO_CLOSE int fd = load_sample(&sample);
	struct tally tally = {0};

	for (size_t at = 0; at < sample.count; at += stride()) {
		const uint8_t values[] = {sample.items[at] ? 0 : 0xff,
					  (uint8_t)(model_scramble(at) >> 20)};

		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			REQUIRE(pwrite(fd, &values[i], 1, (off_t)at) == 1);
			query(fd, &tally);
		}
		REQUIRE(pwrite(fd, &sample.items[at], 1, (off_t)at) == 1);
	}
	CU_ASSERT(tally.refused > 100 / stride());
	CU_ASSERT(tally.listed > sample.count / stride());
}

static void no_descriptor_is_left_or_inherited(void)
{
	AUTO_VEC struct bytes sample = {0};
	int lowest = load_sample(&sample);
	struct object *object;

	close(lowest);
	object = workshop_open("sample");
	CU_ASSERT(fcntl(object_fd(object), F_GETFD) & FD_CLOEXEC);
	object_close(object);
	CU_ASSERT_EQUAL(object_open(TEST_DATA "/entries.cc", &object, NULL), -ENOEXEC);
	CU_ASSERT_EQUAL(object_open(".", &object, NULL), -EISDIR);
	for (int fd = lowest; fd < lowest + 2; fd++)
		CU_ASSERT(fcntl(fd, F_GETFD) < 0);
}

UNIT_MAIN("damaged objects", TEST(every_truncation_is_refused), TEST(every_byte_can_be_wrong),
	  TEST(no_descriptor_is_left_or_inherited))
