#include "dwarf/cfi.h"

#include <dwarf.h>

#include "dwarf/debug_section.h"
#include "dwarf/internal.h"
#include "elf/debug_file.h"
#include "elf/sections.h"

struct cfi {
	bool exceptions_sought;
	Dwarf_CFI *exceptions; /* .eh_frame */
	bool debug_sought;
	Dwarf *dwarf;	      /* for .debug_frame */
	uint64_t dropped_end; /* how far its entries for dropped code reach */
};

static Dwarf_CFI *exception_table(struct object *object)
{
	struct cfi *cfi = object->cfi;

	if (!cfi->exceptions_sought)
		cfi->exceptions = dwarf_getcfi_elf(object->elf);
	cfi->exceptions_sought = true;
	return cfi->exceptions;
}

static bool has_debug_frame(const struct object *object)
{
	return object &&
	       (object_section(object, ".debug_frame") || object_section(object, ".zdebug_frame"));
}

/*
 * The entry for code that the linker dropped stays, at address 0, so a long entry can cover real
 * code. Returns how far such entries reach.
 */
static uint64_t find_dropped_end(const struct object *object, Dwarf *dwarf)
{
	struct cursor table = debug_section(dwarf, "debug_frame");
	uint64_t end = 0;

	while (cursor_left(&table) > 0) {
		size_t offset_size;
		struct cursor entry = debug_take_entry(&table, &offset_size);
		bool is_cie = cursor_signed(&entry, offset_size) == -1;
		uint64_t start = cursor_unsigned(&entry, object_word_size(object));
		uint64_t size = cursor_unsigned(&entry, object_word_size(object));

		if (!is_cie && start == 0)
			end = MAX(end, size);
	}
	return end;
}

/* Opening DWARF unpacks all of it, so look for the section first. */
static Dwarf_CFI *debug_table(struct object *object, uint64_t link_address)
{
	struct cfi *cfi = object->cfi;

	if (!cfi->debug_sought) {
		struct object *source =
			has_debug_frame(object) ? object : object_debug_file(object);

		cfi->debug_sought = true;
		if (has_debug_frame(source))
			cfi->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
		if (cfi->dwarf)
			cfi->dropped_end = find_dropped_end(object, cfi->dwarf);
	}
	return cfi->dwarf && link_address >= cfi->dropped_end ? dwarf_getcfi(cfi->dwarf) : NULL;
}

static Dwarf_Frame *frame_in(Dwarf_CFI *table, uint64_t link_address)
{
	Dwarf_Frame *frame;

	return table && dwarf_cfi_addrframe(table, link_address, &frame) == 0 ? frame : NULL;
}

Dwarf_Frame *cfi_frame_at(struct object *object, uint64_t link_address)
{
	if (!object->cfi && !(object->cfi = calloc(1, sizeof(*object->cfi))))
		return NULL;

	Dwarf_Frame *frame = frame_in(exception_table(object), link_address);

	return frame ? frame : frame_in(debug_table(object, link_address), link_address);
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	if (cfi->exceptions)
		dwarf_cfi_end(cfi->exceptions);
	dwarf_end(cfi->dwarf);
	free(cfi);
}
