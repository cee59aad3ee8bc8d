#include "elf/eh_frame.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/ranges.h"
#include "elf/internal.h"
#include "elf/sections.h"
#include "elf/symbols.h"

#define FORMAT_MASK 0x0f
#define TABLE_ALIGNMENT 4

/* A cursor that knows the link address of its bytes, for pointers relative to themselves. */
struct reader {
	struct cursor bytes;
	const uint8_t *origin;
	uint64_t origin_address;
	const struct object *object;
};

/* What a CIE says about the FDEs that refer to it. */
struct cie {
	const uint8_t *start;
	bool has_data;
	uint8_t address_encoding;
	uint8_t lsda_encoding;
};

static struct reader reader_at(const struct object *object, uint64_t link_address)
{
	struct cursor bytes = object_cursor_at(object, link_address);

	return (struct reader){bytes, bytes.at, link_address, object};
}

/* Steps over `size` bytes, and returns a reader of those alone. */
static struct reader take_part(struct reader *reader, uint64_t size)
{
	struct reader part = *reader;

	part.bytes = cursor_take_part(&reader->bytes, size);
	return part;
}

static uint8_t read_byte(struct reader *reader)
{
	return (uint8_t)cursor_unsigned(&reader->bytes, 1);
}

static uint64_t read_number(struct reader *reader, uint8_t encoding)
{
	struct cursor *bytes = &reader->bytes;

	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return cursor_unsigned(bytes, object_word_size(reader->object));
	case DW_EH_PE_uleb128:
		return cursor_uleb128(bytes);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb128(bytes);
	case DW_EH_PE_udata2:
		return cursor_unsigned(bytes, 2);
	case DW_EH_PE_sdata2:
		return (uint64_t)cursor_signed(bytes, 2);
	case DW_EH_PE_udata4:
		return cursor_unsigned(bytes, 4);
	case DW_EH_PE_sdata4:
		return (uint64_t)cursor_signed(bytes, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_unsigned(bytes, 8);
	default:
		bytes->failed = true;
		return 0;
	}
}

/* A stored 0 is a null pointer in every encoding. */
static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
	uint64_t here = reader->origin_address + (uint64_t)(reader->bytes.at - reader->origin);
	uint64_t value = read_number(reader, encoding);
	int relative_to = encoding & ~FORMAT_MASK;

	if (relative_to == DW_EH_PE_pcrel)
		return value ? object_wrap(reader->object, here + value) : 0;
	/* In a file that can move, an absolute pointer is only filled in by the loader. */
	if (relative_to != DW_EH_PE_absptr || reader->object->facts.position_independent)
		reader->bytes.failed = true;
	return value;
}

static struct reader take_entry(struct reader *table)
{
	struct reader entry = *table;
	size_t offset_size; /* unused: offsets in .eh_frame always have 4 bytes */

	entry.bytes = debug_take_entry(&table->bytes, &offset_size);
	return entry;
}

static bool read_augmentation(struct reader *data, const char *letters, struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = read_byte(data);
		else if (*letters == 'L')
			cie->lsda_encoding = read_byte(data);
		else if (*letters == 'P')
			read_number(data, read_byte(data));
		else if (!strchr("SBG", *letters)) /* flags that carry no data */
			return false;
	}
	return !data->bytes.failed;
}

static bool read_cie(struct reader table, const uint8_t *start, struct cie *cie)
{
	*cie = (struct cie){start, false, DW_EH_PE_absptr, DW_EH_PE_omit};
	table.bytes.at = start;

	struct reader entry = take_entry(&table);
	uint64_t id = cursor_unsigned(&entry.bytes, 4);
	uint8_t version = read_byte(&entry);
	const char *letters = cursor_string(&entry.bytes);

	if (!letters || id != 0 || (version != 1 && version != 3))
		return false;
	if (letters[0] != 'z')
		return letters[0] == '\0';

	cursor_uleb128(&entry.bytes); /* code alignment */
	cursor_sleb128(&entry.bytes); /* data alignment */
	if (version == 1)	      /* the return address column */
		read_byte(&entry);
	else
		cursor_uleb128(&entry.bytes);

	struct reader data = take_part(&entry, cursor_uleb128(&entry.bytes));

	cie->has_data = true;
	return read_augmentation(&data, letters + 1, cie);
}

static bool read_fde(struct reader *entry, const struct cie *cie, struct frame *frame)
{
	frame->range.start = read_pointer(entry, cie->address_encoding);
	frame->range.end = frame->range.start + read_number(entry, cie->address_encoding);
	if (!cie->has_data || cie->lsda_encoding == DW_EH_PE_omit)
		return !entry->bytes.failed;

	struct reader data = take_part(entry, cursor_uleb128(&entry->bytes));

	frame->lsda = read_pointer(&data, cie->lsda_encoding);
	return !data.bytes.failed;
}

/* Unless `exact`, the table's size is unknown and it ends at an empty entry. */
static int read_table(struct object *object, struct reader table, bool exact)
{
	struct cie cie = {0};
	int result = 0;

	while (cursor_left(&table.bytes) > 0) {
		struct reader entry = take_entry(&table);
		const uint8_t *here = entry.bytes.at;
		struct frame frame = {0};

		if (table.bytes.failed || (cursor_left(&entry.bytes) == 0 && !exact))
			break;

		uint64_t back_to_cie = cursor_unsigned(&entry.bytes, 4);

		if (back_to_cie == 0)
			continue;
		if (back_to_cie > (uint64_t)(here - table.origin))
			return -EBADMSG;

		const uint8_t *cie_start = here - back_to_cie;

		if ((cie.start != cie_start && !read_cie(table, cie_start, &cie)) ||
		    !read_fde(&entry, &cie, &frame)) {
			cie.start = NULL;
			result = -EBADMSG;
		} else if (frame.range.start && frame.range.start < frame.range.end &&
			   !vec_push(&object->frames.all, frame)) {
			return -ENOMEM;
		}
	}
	return table.bytes.failed ? -EBADMSG : result;
}

static int find_and_read_table(struct object *object)
{
	const GElf_Shdr *section = object_section(object, ".eh_frame");
	const GElf_Phdr *index = object_program_header(object, PT_GNU_EH_FRAME);

	if (section && section->sh_size == 0)
		return 0;
	if (section) {
		struct reader rest = reader_at(object, section->sh_addr);

		return read_table(object, take_part(&rest, section->sh_size), true);
	}
	/*
	 * A file without sections or an index may still have a table: a static program registers
	 * its own at run time.
	 */
	if (!index || index->p_memsz == 0)
		return object->sections.count > 1 ? 0 : -ENOENT;

	struct reader header = reader_at(object, index->p_vaddr);
	uint8_t version = read_byte(&header), encoding = read_byte(&header);

	cursor_take(&header.bytes, 2); /* the encodings of its search table */

	uint64_t link_address = read_pointer(&header, encoding);

	if (version != 1 || header.bytes.failed)
		return -EBADMSG;
	return read_table(object, reader_at(object, link_address), false);
}

int frames_load(struct object *object, struct error *err)
{
	struct frames *frames = &object->frames;

	if (!frames->loaded) {
		frames->loaded = true;
		frames->result = find_and_read_table(object);
		ranges_sort(&frames->all);
	}
	if (frames->result == -ENOMEM)
		return fail_memory(err);
	if (frames->result == -ENOENT)
		return fail(err, ENOENT, "%s has no header that leads to its unwind table",
			    object->path);
	if (frames->result < 0)
		return fail(err, EBADMSG, "the unwind table of %s is damaged or in an unknown form",
			    object->path);
	return 0;
}

bool object_code_range(struct object *object, uint64_t link_address, struct code_range *out)
{
	struct frames *frames = &object->frames;

	/* The entries of a damaged table that could be read are still true. */
	frames_load(object, NULL);

	size_t before = ranges_up_to_near(&frames->all, link_address, &frames->hint);

	if (before > 0 && link_address < frames->all.items[before - 1].range.end) {
		*out = frames->all.items[before - 1].range;
		return true;
	}

	struct symbol function;

	if (!object_function_at(object, link_address, &function))
		return false;
	*out = (struct code_range){function.link_address, function.link_address + function.size};
	return true;
}

/*
 * clang gives each piece of a function an exception table of its own, whose stated size includes
 * the later tables too. A later table is recognised by its alignment, and by the same base for its
 * landing pads.
 */
static bool is_at_next_table(struct reader calls, uint8_t base_encoding, uint64_t base)
{
	uint64_t link_address = calls.origin_address + (uint64_t)(calls.bytes.at - calls.origin);

	for (size_t padding = -link_address % TABLE_ALIGNMENT; padding > 0; padding--)
		if (read_byte(&calls))
			return false;
	return base_encoding != DW_EH_PE_omit && read_byte(&calls) == base_encoding &&
	       read_pointer(&calls, base_encoding) == base && !calls.bytes.failed;
}

int frames_each_landing_pad(const struct object *object, const struct frame *frame,
			    void (*visit)(void *context, uint64_t link_address), void *context,
			    struct error *err)
{
	struct reader table = reader_at(object, frame->lsda);
	uint8_t base_encoding = read_byte(&table);
	uint64_t base = base_encoding == DW_EH_PE_omit ? frame->range.start
						       : read_pointer(&table, base_encoding);

	if (read_byte(&table) != DW_EH_PE_omit)
		cursor_uleb128(&table.bytes); /* where the types are */

	uint8_t encoding = read_byte(&table);
	struct reader calls = take_part(&table, cursor_uleb128(&table.bytes));

	calls.bytes.failed |= (encoding & ~FORMAT_MASK) != 0;
	while (cursor_left(&calls.bytes) > 0 && !calls.bytes.failed &&
	       !is_at_next_table(calls, base_encoding, base)) {
		read_number(&calls, encoding); /* where the calls start */
		read_number(&calls, encoding); /* and their length */

		uint64_t pad = read_number(&calls, encoding);

		cursor_uleb128(&calls.bytes); /* the action */
		if (pad)
			visit(context, object_wrap(object, base + pad));
	}
	if (calls.bytes.failed)
		return fail(err, EBADMSG,
			    "the exception table at %#" PRIx64
			    " in %s is damaged or in an unknown form",
			    frame->lsda, object->path);
	return 0;
}

bool object_each_landing_pad(struct object *object, uint64_t link_address,
			     void (*visit)(void *context, uint64_t link_address), void *context)
{
	frames_load(object, NULL);

	size_t before = ranges_up_to_near(&object->frames.all, link_address, &object->frames.hint);
	const struct frame *frame = before ? &object->frames.all.items[before - 1] : NULL;

	return !frame || !code_range_has(&frame->range, link_address) || !frame->lsda ||
	       frames_each_landing_pad(object, frame, visit, context, NULL) == 0;
}
