/* Line tables, against libdw's own reading of them and against files that have no dropped code. */
#include "dwarf/close.h"
#include "dwarf/debug_info.h"
#include "dwarf/frame_address.h"
#include "dwarf/line_places.h"
#include "dwarf/line_table.h"
#include "dwarf/lines.h"
#include "elf/symbols.h"
#include "unit/workshop.h"

#define TOOLS "gcc clang ld.gold ld.lld ld.mold"

#define DROPPED_LINES 900
#define FIRST_KEPT (DROPPED_LINES + 6)

static size_t check_unit(const char *how, struct unit *unit)
{
	const struct line_rows *rows = unit_rows(unit);
	Dwarf_Lines *theirs;
	size_t count = 0, at = 0;

	/* elfutils 0.194 refuses the rows of a table with 64-bit offsets. */
	if (dwarf_getsrclines(&unit->die, &theirs, &count) != 0 && strstr(how, "dwarf64"))
		return rows->count;
	for (size_t i = 0; i < count && at < rows->count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(theirs, i);
		const struct line_row *row = &rows->items[at];
		bool is_end, is_statement, ends_prologue;
		int number, column;
		Dwarf_Addr address;

		REQUIRE(!dwarf_lineendsequence(line, &is_end) && !dwarf_lineaddr(line, &address) &&
			!dwarf_lineno(line, &number) && !dwarf_linecol(line, &column) &&
			!dwarf_linebeginstatement(line, &is_statement) &&
			!dwarf_lineprologueend(line, &ends_prologue));
		/* libdw also has the rows at the end of a sequence. */
		at += !is_end && address == row->range.start && (uint32_t)number == row->line &&
		      (uint32_t)column == row->column && is_statement == row->is_statement &&
		      ends_prologue == row->ends_prologue &&
		      !strcmp(dwarf_linesrc(line, NULL, NULL), row->source);
	}
	CHECK(at == rows->count && at > count * 3 / 4, "%s: %zu of %zu rows, and libdw has %zu",
	      how, at, rows->count, count);
	return at;
}

static void rows_are_those_of_libdw(void)
{
	static const char *const builds[] = {
		"gcc -O2 -g",
		"gcc -O0 -gdwarf-3 -gz=zlib-gnu",
		"gcc -O2 -gdwarf-4 -gz -gno-as-loc-support",
		"clang -O2 -g -gdwarf64 -ffunction-sections",
		"clang -O2 -g --target=aarch64-linux-gnu -fuse-ld=lld",
		"clang -O2 -g --target=powerpc64-linux-gnu -fuse-ld=lld",
		"clang -O2 -g --target=i386-linux-gnu -fuse-ld=lld",
	};

	workshop_enter(TOOLS);
	REQUIRE(shell("seq 40 | sed 's/.*/int f&(int *p) {\\n for (int i = &; i--;)\\n\\n"
		      "p[i] += g(i); return *p; }/' >many.c"));
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		size_t count = 0;

		REQUIRE(shell("rm -f many; %s -w -fPIC -shared -nostdlib -o many many.c",
			      builds[i]));

		struct object *object = workshop_open("many");
		struct debug_info *info = object_debug_info(object);

		REQUIRE(info);
		debug_each_unit(unit, object) count += check_unit(builds[i], unit);
		CHECK(count > 120, "%s: %zu rows", builds[i], count);
		object_close(object);
	}
}

static bool any_source(const void *context, const char *path)
{
	(void)context, (void)path;
	return true;
}

static size_t count_places(struct object *object, uint32_t line)
{
	AUTO_VEC struct line_places places = {0};

	REQUIRE(object_line_places(object, &(struct source_line){any_source, NULL, line}, &places,
				   NULL) == 0);
	return places.count;
}

static void check_kept(const char *how, struct object *collected, struct object *plain)
{
	struct symbol kept, model;

	REQUIRE(object_find_symbol(collected, "kept", &kept) == 0);
	REQUIRE(object_find_symbol(plain, "kept", &model) == 0 && model.size == kept.size);
	for (uint64_t at = 0; at < kept.size; at++) {
		uint32_t line = 0, wanted = 0;
		int64_t offset = 0, wanted_offset = 0;
		uint16_t number, wanted_number;
		const char *source;

		REQUIRE(object_line_at(plain, model.link_address + at, &source, &wanted));
		object_line_at(collected, kept.link_address + at, &source, &line);
		CHECK(line == wanted, "%s: line %u, not %u", how, line, wanted);
		REQUIRE(object_frame_address(plain, model.link_address + at, &wanted_number,
					     &wanted_offset));
		if (object_frame_address(collected, kept.link_address + at, &number, &offset))
			CHECK(number == wanted_number && offset == wanted_offset,
			      "%s: the frame at %zu", how, (size_t)at);
	}
}

/* The dropped function is so long that from address 0 it would reach past the one that is kept. */
static void dropped_code_has_no_lines(void)
{
	static const char *const builds[] = {
		"gcc",
		"gcc -fuse-ld=gold -gdwarf-4",
		"clang -fuse-ld=lld",
		"gcc -fuse-ld=mold",
		"gcc -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer",
	};

	workshop_enter(TOOLS);
	REQUIRE(shell(
		"{ echo 'long v; int g(long *);\n#ifdef DROPPED\nvoid dropped(long a) { g(&a);';"
		"seq %d | sed 's/.*/v += &;/'; echo '}\n#endif\nlong kept(long a) {';"
		"seq 20 | sed 's/.*/a = a * 1234567 + &;/';"
		"echo 'return a; }\nint g(long *p) {} int main(void) { kept(1); }'; } >both.c",
		DROPPED_LINES));
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		REQUIRE(shell(
			"set -- %s -g -w -ffunction-sections -Wl,--gc-sections both.c;"
			"rm -f plain collected; \"$@\" -o plain && \"$@\" -DDROPPED -o collected",
			builds[i]));

		struct object *collected = workshop_open("collected"),
			      *plain = workshop_open("plain");
		size_t wrong = 0;

		for (uint32_t line = 1; line < FIRST_KEPT + 25; line++)
			wrong += count_places(collected, line) != count_places(plain, line);
		CHECK(wrong == 0 && count_places(collected, FIRST_KEPT + 10) == 1, "%s: %zu lines",
		      builds[i], wrong);
		check_kept(builds[i], collected, plain);
		object_close(collected);
		object_close(plain);
	}
}

UNIT_MAIN("lines", TEST(rows_are_those_of_libdw), TEST(dropped_code_has_no_lines))
