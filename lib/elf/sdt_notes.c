#include "elf/sdt_notes.h"

#include "arch/dialects.h"
#include "arch/operand_parser.h"
#include "elf/dynamic.h"
#include "elf/internal.h"
#include "elf/notes.h"
#include "elf/object.h"
#include "elf/sections.h"
#include "elf/symbols.h"
#include "elf/tls.h"

#define NT_STAPSDT 3
#define SEMAPHORE_SIZE 2

/* An executable segment may hold headers and constants too; the sections tell them from code. */
static bool is_code(const struct object *object, uint64_t link_address, const GElf_Shdr **hint)
{
	const struct segment *segment = object_segment_at(object, link_address);
	bool has_code_sections = false;

	if (!segment || !segment->executable)
		return false;
	if (*hint && link_address - (*hint)->sh_addr < (*hint)->sh_size)
		return true;
	vec_each(section, &object->sections) {
		const GElf_Shdr *header = &section->header;

		if (!(header->sh_flags & SHF_EXECINSTR))
			continue;
		has_code_sections = true;
		if (link_address - header->sh_addr < header->sh_size) {
			*hint = header;
			return true;
		}
	}
	return !has_code_sections;
}

static const char *check_site(const struct object *object, const struct note *note,
			      const GElf_Shdr **hint)
{
	const struct dialect *dialect = object->facts.dialect;
	size_t size;
	const uint8_t *code = object_bytes(object, note->link_address, &size);

	if (object->debug_only)
		return "this is a separate debug file, which holds no code";
	/* For code that it drops, a linker leaves 0, or the offset within the dropped section. */
	if (note->link_address == 0 || !object_segment_at(object, note->link_address))
		return "the linker discarded its code";
	if (!code || !is_code(object, note->link_address, hint))
		return "its address is not in executable code";
	if (dialect && !dialect_is_marker(dialect, code, size))
		return "the file has no nop at its address";
	return NULL;
}

/* Tracers add to whatever the note points at, so a wild semaphore would corrupt the target. */
static const char *check_semaphore(const struct object *object, uint64_t semaphore)
{
	const struct segment *segment = object_segment_at(object, semaphore);

	if (!segment || !segment->writable ||
	    segment != object_segment_at(object, semaphore + SEMAPHORE_SIZE - 1) ||
	    object_is_relro(object, semaphore, semaphore + SEMAPHORE_SIZE))
		return "its semaphore is not in writable data";
	if (semaphore % SEMAPHORE_SIZE)
		return "its semaphore is not aligned";
	return NULL;
}

static void place_note(const struct object *object, struct note *note, const GElf_Shdr **hint)
{
	uint64_t last_byte;

	object_file_offset(object, note->link_address, &note->file_offset);
	note->dead = check_site(object, note, hint);
	if (!note->semaphore)
		return;

	const char *problem = check_semaphore(object, note->semaphore);

	if (!problem &&
	    object_file_offset(object, note->semaphore + SEMAPHORE_SIZE - 1, &last_byte))
		object_file_offset(object, note->semaphore, &note->semaphore_offset);
	if (!note->dead)
		note->dead = problem;
}

static bool parse_note(const struct object *object, struct cursor text, const GElf_Shdr *base,
		       struct note *note)
{
	size_t word = object_word_size(object);
	uint64_t site = cursor_unsigned(&text, word);
	uint64_t noted_base = cursor_unsigned(&text, word);
	uint64_t semaphore = cursor_unsigned(&text, word);
	/*
	 * A tool that moves a linked file, as prelink does, moves .stapsdt.base but leaves the
	 * notes as they were.
	 */
	uint64_t moved = base && noted_base ? base->sh_addr - noted_base : 0;

	note->link_address = site ? object_wrap(object, site + moved) : 0;
	note->semaphore = semaphore ? object_wrap(object, semaphore + moved) : 0;
	note->provider = cursor_string(&text);
	note->name = cursor_string(&text);
	note->arguments = cursor_left(&text) ? cursor_string(&text) : "";
	return !text.failed;
}

static int load_notes(struct object *object, struct error *err)
{
	const GElf_Shdr *base = object_section(object, ".stapsdt.base"), *hint = NULL;
	struct note_walk walk = {0};
	struct raw_note raw;

	object->notes.count = 0;
	while (raw_note_next(object, &walk, "stapsdt", &raw)) {
		struct note note = {0};

		if (raw.type != NT_STAPSDT)
			continue;
		if (!parse_note(object, raw.description, base, &note))
			return fail_corrupt(err, object, "the note of marker %zu is cut short",
					    object->notes.count + 1);
		place_note(object, &note, &hint);
		if (!vec_push(&object->notes, note))
			return fail_memory(err);
	}
	if (walk.damaged)
		return fail_corrupt(err, object, "its marker notes run past their end");
	object->notes_loaded = true;
	return 0;
}

int object_notes(struct object *object, const struct note **notes, size_t *count, struct error *err)
{
	int result = object->notes_loaded ? 0 : load_notes(object, err);

	*notes = result == 0 ? object->notes.items : NULL;
	*count = result == 0 ? object->notes.count : 0;
	return result;
}

/* ---- Operands ---- */

static const char *got_offset(struct object *object, uint64_t link_address, uint64_t *out)
{
	const GElf_Shdr *section = object_section(object, ".got.plt");
	struct symbol symbol;
	uint64_t table;

	if (object_find_symbol(object, "_GLOBAL_OFFSET_TABLE_", &symbol) == 0)
		table = symbol.link_address;
	else if (section)
		table = section->sh_addr;
	else if (!dynamic_value(object, DT_PLTGOT, &table))
		return "is relative to a global offset table that cannot be found";
	*out = link_address - table;
	return NULL;
}

static const char *look_up(void *context, const char *name, enum symbol_use use, uint64_t *out)
{
	struct object *object = context, *source = symbols_richest(object);
	const struct elf_symbol *found;
	int result = symbols_find(source, name, &found);

	if (result == -ENOTUNIQ)
		return "stands for several addresses, and the note does not say which";
	if (result == -ENOENT && strncmp(name, ".L", 2) == 0)
		return "is a local label, which the assembler does not keep";
	if (result == -ENOENT && !source->symbols.has_symtab)
		return "is not in this stripped file; install its debug symbols";
	if (result == -ENOENT)
		return "is not defined in this file";
	if (result < 0)
		return "cannot be looked up: the symbol table cannot be read";
	if ((found->type == STT_TLS) != (use == SYMBOL_THREAD_OFFSET))
		return found->type == STT_TLS ? "is thread-local" : "is not thread-local";
	if (found->type == STT_GNU_IFUNC)
		return "is a function that is chosen at run time";

	if (use == SYMBOL_THREAD_OFFSET)
		return object_thread_offset(object, found->symbol.link_address, out);
	if (use == SYMBOL_GOT_OFFSET)
		return got_offset(object, found->symbol.link_address, out);
	*out = found->symbol.link_address;
	return NULL;
}

void object_parse_operand(struct object *object, const char *text, size_t length,
			  struct operand *out)
{
	const struct symbol_source symbols = {look_up, object};

	operand_parse(object->facts.dialect, text, length, &symbols, out);
}

bool object_operand(struct object *object, const struct note *note, size_t index,
		    struct operand *out)
{
	const char *rest = note->arguments, *text;
	size_t length;

	do {
		if (!operand_next(&rest, &text, &length))
			return false;
	} while (index-- > 0);
	object_parse_operand(object, text, length, out);
	return true;
}
