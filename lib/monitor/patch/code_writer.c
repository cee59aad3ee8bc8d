#include "monitor/patch/code_writer.h"

#include "elf/resident.h"

/* After this many, the pages of the file that they have touched are let go. */
#define COMPARISONS_PER_RELEASE 4096

static void write_now(struct code_writer *writer, uint64_t address, const uint8_t *code,
		      size_t size)
{
	if (size && !address_space_write(writer->space, address, code, size))
		writer->failure = errno ? errno : EIO;
}

void code_writer_flush(struct code_writer *writer)
{
	write_now(writer, writer->page.start + writer->changed_start,
		  writer->page.bytes + writer->changed_start,
		  writer->changed_end - writer->changed_start);
	writer->changed_start = writer->changed_end = 0;
}

/* Loads the page with this range. False if the range is in two, or cannot be read. */
static bool load(struct code_writer *writer, uint64_t address, size_t size)
{
	bool fits = address % CODE_PAGE + size <= CODE_PAGE;

	if (fits && code_page_has(&writer->page, address))
		return true;
	code_writer_flush(writer);
	writer->page.start = 0; /* what does not fit is written past the copy */
	return fits && code_page_load(&writer->page, writer->space, address);
}

bool code_writer_finds(struct code_writer *writer, uint64_t runtime_address, const uint8_t *code,
		       size_t size)
{
	if (!load(writer, runtime_address, size))
		return code_reader_finds(writer->space, runtime_address, code, size);
	return memcmp(writer->page.bytes + runtime_address % CODE_PAGE, code, size) == 0;
}

/*
 * The bytes between two changes are written back as they were read. They must not hold another
 * tracer's breakpoint, which may have been taken out since.
 */
static bool may_write_back(struct code_writer *writer, size_t start, size_t end)
{
	if (start >= end)
		return true;

	const struct module *module =
		address_space_module(writer->space, writer->page.start + start);
	size_t left = 0;
	const uint8_t *code =
		module && module->file
			? object_bytes(module->file->object,
				       writer->page.start + start - module->load_bias, &left)
			: NULL;

	bool is_original = code && left >= end - start &&
			   memcmp(writer->page.bytes + start, code, end - start) == 0;

	if (code && ++writer->comparisons % COMPARISONS_PER_RELEASE == 0)
		object_release_pages(module->file->object);
	return is_original;
}

void code_writer_put(struct code_writer *writer, uint64_t runtime_address, const uint8_t *code,
		     size_t size)
{
	size_t start = runtime_address % CODE_PAGE, end = start + size;

	if (!load(writer, runtime_address, size)) {
		write_now(writer, runtime_address, code, size);
		return;
	}
	if (writer->changed_end && !(may_write_back(writer, writer->changed_end, start) &&
				     may_write_back(writer, end, writer->changed_start)))
		code_writer_flush(writer);
	memcpy(writer->page.bytes + start, code, size);
	writer->changed_start = writer->changed_end ? MIN(writer->changed_start, start) : start;
	writer->changed_end = MAX(writer->changed_end, end);
}
