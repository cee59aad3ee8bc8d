/*
 * Running a unit's line program. Code that the linker dropped keeps its rows, which count up from
 * address 0 and so can reach real code. libdw sorts all rows together, and then none can be
 * trusted.
 */
#include "dwarf/line_table.h"

#include <stdio.h>

#include "dwarf/debug_section.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "elf/sections.h"

struct program {
	struct cursor code;
	uint8_t instruction_size;
	bool starts_as_statement;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts; /* of the opcodes from 1 on */
};

struct machine {
	struct program program;
	Dwarf_Files *files;
	struct line_rows *rows;
	size_t sequence; /* the position of the current sequence's first row */
	struct line_row next;
};

static uint8_t read_byte(struct cursor *cursor)
{
	return (uint8_t)cursor_unsigned(cursor, 1);
}

/* The names of the files are left to libdw. */
static bool read_header(struct cursor section, struct program *out)
{
	size_t offset_size;

	out->code = debug_take_entry(&section, &offset_size);

	uint64_t version = cursor_unsigned(&out->code, 2);

	if (version >= 5)
		cursor_take(&out->code, 2); /* the sizes of an address and of a segment */

	struct cursor header =
		cursor_take_part(&out->code, cursor_unsigned(&out->code, offset_size));

	out->instruction_size = read_byte(&header);

	uint8_t bundle_size = version >= 4 ? read_byte(&header) : 1;

	out->starts_as_statement = read_byte(&header);
	out->line_base = (int8_t)cursor_signed(&header, 1);
	out->line_range = read_byte(&header);
	out->opcode_base = read_byte(&header);
	out->operand_counts = cursor_take(&header, (size_t)out->opcode_base - 1);
	return !header.failed && bundle_size == 1 && out->line_range > 0;
}

static void start_sequence(struct machine *m)
{
	m->sequence = m->rows->count;
	m->next = (struct line_row){.source = dwarf_filesrc(m->files, 1, NULL, NULL),
				    .line = 1,
				    .is_statement = m->program.starts_as_statement};
}

static void end_last_row(struct machine *m)
{
	if (m->rows->count > m->sequence)
		m->rows->items[m->rows->count - 1].range.end = m->next.range.start;
}

static bool add_row(struct machine *m)
{
	end_last_row(m);
	if (!vec_push(m->rows, m->next))
		return false;
	m->next.view++;
	m->next.ends_prologue = false;
	return true;
}

/* A row at the very end of a sequence has no code, and its address may be another function's. */
static void end_sequence(struct machine *m)
{
	struct line_rows *rows = m->rows;
	uint64_t end = m->next.range.start;

	end_last_row(m);
	while (rows->count > m->sequence && rows->items[rows->count - 1].range.start >= end)
		rows->count--;
	if (rows->count > m->sequence && !code_is_kept(rows->items[m->sequence].range.start, end))
		rows->count = m->sequence;
	start_sequence(m);
}

static void advance(struct machine *m, uint64_t bytes)
{
	m->next.range.start += bytes;
	if (bytes)
		m->next.view = 0;
}

static void advance_by_opcode(struct machine *m, uint8_t opcode)
{
	const struct program *program = &m->program;
	uint8_t instructions = (uint8_t)(opcode - program->opcode_base) / program->line_range;

	advance(m, (uint64_t)instructions * program->instruction_size);
}

static void run_extended(struct machine *m)
{
	struct cursor operation =
		cursor_take_part(&m->program.code, cursor_uleb128(&m->program.code));
	uint8_t opcode = read_byte(&operation);

	if (opcode == DW_LNE_end_sequence) {
		end_sequence(m);
	} else if (opcode == DW_LNE_set_address) {
		m->next.range.start = cursor_unsigned(&operation, MIN(cursor_left(&operation), 8));
		m->next.view = 0;
	}
}

static void run_standard(struct machine *m, uint8_t opcode)
{
	struct cursor *code = &m->program.code;

	switch (opcode) {
	case DW_LNS_advance_pc:
		advance(m, cursor_uleb128(code) * m->program.instruction_size);
		break;
	case DW_LNS_const_add_pc:
		advance_by_opcode(m, UINT8_MAX);
		break;
	case DW_LNS_fixed_advance_pc:
		advance(m, cursor_unsigned(code, 2));
		break;
	case DW_LNS_advance_line:
		m->next.line += (uint32_t)cursor_sleb128(code);
		break;
	case DW_LNS_set_file:
		m->next.source = dwarf_filesrc(m->files, cursor_uleb128(code), NULL, NULL);
		break;
	case DW_LNS_set_column:
		m->next.column = (uint32_t)cursor_uleb128(code);
		break;
	case DW_LNS_negate_stmt:
		m->next.is_statement = !m->next.is_statement;
		break;
	case DW_LNS_set_prologue_end:
		m->next.ends_prologue = true;
		break;
	default:
		for (size_t i = 0; i < m->program.operand_counts[opcode - 1]; i++)
			cursor_uleb128(code);
	}
}

/* Runs one opcode. Returns false if memory ran out. */
static bool step(struct machine *m)
{
	const struct program *program = &m->program;
	uint8_t opcode = read_byte(&m->program.code);

	if (opcode >= program->opcode_base) {
		advance_by_opcode(m, opcode);
		m->next.line += (uint32_t)(program->line_base +
					   (opcode - program->opcode_base) % program->line_range);
		return add_row(m);
	}
	if (opcode == DW_LNS_copy)
		return add_row(m);
	if (opcode == 0)
		run_extended(m);
	else
		run_standard(m, opcode);
	return true;
}

static void read_rows(struct unit *unit)
{
	struct machine m = {.rows = &unit->rows};
	struct cursor section = debug_section(dwarf_cu_getdwarf(unit->line_die.cu), "debug_line");

	cursor_take(&section, die_number(&unit->line_die, DW_AT_stmt_list, UINT64_MAX));
	if (dwarf_getsrcfiles(&unit->line_die, &m.files, NULL) != 0 ||
	    !read_header(section, &m.program))
		return;
	start_sequence(&m);
	while (cursor_left(&m.program.code) > 0 && step(&m))
		continue;
	/* Drop an unfinished sequence: only its end would show whether the linker kept the code. */
	unit->rows.count = m.sequence;
	ranges_sort(&unit->rows);
}

const struct line_rows *unit_rows(struct unit *unit)
{
	/* A type unit shares its line table with a unit that has code, and needs no rows itself. */
	if (unit->has_code && !unit->rows_read)
		read_rows(unit);
	unit->rows_read = true;
	return &unit->rows;
}

/* A relative name is resolved against the compiler's directory, if that is an absolute path. */
const char *source_path(struct debug_info *info, struct unit *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *directory =
		dwarf_formstring(dwarf_attr(&unit->line_die, DW_AT_comp_dir, &attribute));
	char *path = map_get(&info->full_paths, (uintptr_t)name);

	if (path)
		return path;
	if (name[0] == '/' || !directory || directory[0] != '/' ||
	    asprintf(&path, "%s/%s", directory, name) < 0)
		return name;
	if (map_put(&info->full_paths, (uintptr_t)name, path))
		return path;
	free(path);
	return name;
}
