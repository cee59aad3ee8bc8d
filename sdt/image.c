/*
 * A provider as a shared library: a stub, a semaphore, a symbol and a note for each marker. It is
 * written twice: once to nowhere, which finds where each section lies, and then for real.
 */
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sdt/internal.h"

#define NOTE_MARKER 3
#define NOTE_PROPERTY 5
#define SEGMENT_PROPERTY 0x6474e553
#define SEGMENT_COUNT 8

/* How the unwinding tables encode a value. */
#define EH_UDATA4 0x03
#define EH_SDATA4 0x0b
#define EH_FROM_HERE 0x10
#define EH_FROM_INDEX 0x30
#define CIE_SIZE 24
#define FDE_SIZE 24

/* In the order of the file. */
enum section {
	NO_SECTION,
	PROPERTY,
	BASE,
	HASH,
	DYNSYM,
	DYNSTR,
	FRAME_INDEX,
	FRAMES,
	TEXT,
	DYNAMIC,
	PROBES,
	NOTES, /* bcc, and so bpftrace, only looks for them after the code and the semaphores */
	SYMTAB,
	STRTAB,
	SHSTRTAB,
	SECTION_COUNT,
};

struct writer {
	const struct sdt_machine *machine;
	const char *provider;
	const struct sdt_marker *markers;
	size_t marker_count;
	size_t page;
	uint8_t *bytes; /* all zeroes at first; NULL while measuring */
	size_t at;
	size_t start[SECTION_COUNT];
	size_t size[SECTION_COUNT];
};

/* ---- Bytes ---- */

static void put(struct writer *w, const void *data, size_t size)
{
	if (w->bytes)
		memcpy(w->bytes + w->at, data, size);
	w->at += size;
}

#define PUT(w, type, ...) put(w, &(type){__VA_ARGS__}, sizeof(type))

static void put_text(struct writer *w, const char *text)
{
	put(w, text, strlen(text));
}

static void put_string(struct writer *w, const char *text)
{
	put(w, text, strlen(text) + 1);
}

static void put_distance(struct writer *w, size_t from, size_t to)
{
	PUT(w, uint32_t, (uint32_t)(to - from));
}

static void align(struct writer *w, size_t alignment)
{
	w->at = (w->at + alignment - 1) & ~(alignment - 1);
}

/* ---- Sections ---- */

static size_t stub_address(const struct writer *w, size_t index)
{
	return w->start[TEXT] + index * SDT_STUB_SIZE;
}

/* Without this, a process under control-flow protection would refuse the file or lose that. */
static void put_property(struct writer *w)
{
	PUT(w, Elf64_Nhdr, sizeof("GNU"), 4 * sizeof(uint32_t), NOTE_PROPERTY);
	put_string(w, "GNU");
	PUT(w, uint32_t[4], w->machine->property, sizeof(uint32_t), w->machine->protections, 0);
}

static void put_arguments(struct writer *w, const struct sdt_marker *marker)
{
	static const char prefixes[][4] = {
		[SDT_I8] = "-1@",     [SDT_U8] = "1@",	   [SDT_I16] = "-2@", [SDT_U16] = "2@",
		[SDT_I32] = "-4@",    [SDT_U32] = "4@",	   [SDT_I64] = "-8@", [SDT_U64] = "8@",
		[SDT_POINTER] = "8@", [SDT_STRING] = "8@", [SDT_F64] = "8f@",
	};

	for (size_t i = 0; i < marker->count; i++) {
		put_text(w, i ? " " : "");
		put_text(w, prefixes[marker->types[i]]);
		put_text(w, w->machine->places[i]);
	}
	put_string(w, "");
}

static void put_note(struct writer *w, const struct sdt_marker *marker, size_t index)
{
	size_t header = w->at;

	w->at += sizeof(Elf64_Nhdr);
	put_string(w, "stapsdt");

	size_t description = w->at;

	PUT(w, uint64_t[3], stub_address(w, index) + w->machine->site_offset, w->start[BASE],
	    w->start[PROBES] + index * sizeof(uint16_t));
	put_string(w, w->provider);
	put_string(w, marker->name);
	put_arguments(w, marker);

	size_t end = w->at;

	w->at = header;
	PUT(w, Elf64_Nhdr, sizeof("stapsdt"), (uint32_t)(end - description), NOTE_MARKER);
	w->at = end;
	align(w, 4);
}

static void put_notes(struct writer *w)
{
	size_t index = 0;

	for (const struct sdt_marker *marker = w->markers; marker; marker = marker->next)
		put_note(w, marker, index++);
}

static void put_one_zero(struct writer *w)
{
	w->at++;
}

/* Nothing is exported, but loaders expect the tables: one empty bucket, and the null symbol. */
static void put_hash(struct writer *w)
{
	PUT(w, uint32_t[4], 1, 1, STN_UNDEF, STN_UNDEF);
}

static void put_null_symbol(struct writer *w)
{
	w->at += sizeof(Elf64_Sym);
}

static void put_frame_index(struct writer *w)
{
	PUT(w, uint8_t[4], 1, EH_FROM_HERE | EH_SDATA4, EH_UDATA4, EH_FROM_INDEX | EH_SDATA4);
	put_distance(w, w->at, w->start[FRAMES]);
	PUT(w, uint32_t, 1);
	put_distance(w, w->start[FRAME_INDEX], w->start[TEXT]);
	put_distance(w, w->start[FRAME_INDEX], w->start[FRAMES] + CIE_SIZE);
}

/* One entry serves all the stubs, so that a stack trace gets from a marker to its caller. */
static void put_frames(struct writer *w)
{
	const uint8_t version = 1, code_factor = 1, minus_eight = 0x78, augmentation_size = 1;
	size_t cie = w->at;

	PUT(w, uint32_t[2], CIE_SIZE - sizeof(uint32_t), 0);
	PUT(w, uint8_t, version);
	put_string(w, "zR");
	PUT(w, uint8_t[5], code_factor, minus_eight, w->machine->return_column, augmentation_size,
	    EH_FROM_HERE | EH_SDATA4);
	put(w, w->machine->frame_rules, sizeof(w->machine->frame_rules));

	PUT(w, uint32_t, FDE_SIZE - sizeof(uint32_t));
	put_distance(w, cie, w->at);
	put_distance(w, w->at, w->start[TEXT]);
	PUT(w, uint32_t, (uint32_t)w->size[TEXT]);
	w->at = cie + CIE_SIZE + FDE_SIZE + sizeof(uint32_t); /* a length of 0 ends the table */
}

static void put_stubs(struct writer *w)
{
	for (size_t i = 0; i < w->marker_count; i++)
		put(w, w->machine->stub, SDT_STUB_SIZE);
}

static void put_dynamic(struct writer *w)
{
	PUT(w, Elf64_Dyn, DT_HASH, {w->start[HASH]});
	PUT(w, Elf64_Dyn, DT_SYMTAB, {w->start[DYNSYM]});
	PUT(w, Elf64_Dyn, DT_SYMENT, {sizeof(Elf64_Sym)});
	PUT(w, Elf64_Dyn, DT_STRTAB, {w->start[DYNSTR]});
	PUT(w, Elf64_Dyn, DT_STRSZ, {w->size[DYNSTR]});
	PUT(w, Elf64_Dyn, DT_NULL, {0});
}

static void put_semaphores(struct writer *w)
{
	w->at += w->marker_count * sizeof(uint16_t);
}

static void put_symbols(struct writer *w)
{
	size_t index = 0, name = 1;

	put_null_symbol(w);
	for (const struct sdt_marker *marker = w->markers; marker; marker = marker->next) {
		PUT(w, Elf64_Sym, .st_name = (uint32_t)name,
		    .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = TEXT,
		    .st_value = stub_address(w, index++), .st_size = SDT_STUB_SIZE);
		name += strlen(w->provider) + strlen("_") + strlen(marker->name) + 1;
	}
}

static void put_symbol_names(struct writer *w)
{
	put_string(w, "");
	for (const struct sdt_marker *marker = w->markers; marker; marker = marker->next) {
		put_text(w, w->provider);
		put_text(w, "_");
		put_string(w, marker->name);
	}
}

static void put_section_names(struct writer *w);

#define CODE (SHF_ALLOC | SHF_EXECINSTR)
#define DATA (SHF_ALLOC | SHF_WRITE)

static const struct {
	const char *name;
	void (*put)(struct writer *w);
	uint32_t type;
	uint32_t flags;
	uint32_t alignment;
	uint32_t link;
	uint32_t entry_size;
} sections[SECTION_COUNT] = {
	[NO_SECTION] = {.name = ""},
	[PROPERTY] = {".note.gnu.property", put_property, SHT_NOTE, SHF_ALLOC, 8, 0, 0},
	[BASE] = {".stapsdt.base", put_one_zero, SHT_PROGBITS, SHF_ALLOC, 1, 0, 0},
	[HASH] = {".hash", put_hash, SHT_HASH, SHF_ALLOC, 8, DYNSYM, sizeof(uint32_t)},
	[DYNSYM] = {".dynsym", put_null_symbol, SHT_DYNSYM, SHF_ALLOC, 8, DYNSTR,
		    sizeof(Elf64_Sym)},
	[DYNSTR] = {".dynstr", put_one_zero, SHT_STRTAB, SHF_ALLOC, 1, 0, 0},
	[FRAME_INDEX] = {".eh_frame_hdr", put_frame_index, SHT_PROGBITS, SHF_ALLOC, 4, 0, 0},
	[FRAMES] = {".eh_frame", put_frames, SHT_PROGBITS, SHF_ALLOC, 8, 0, 0},
	[TEXT] = {".text", put_stubs, SHT_PROGBITS, CODE, SDT_STUB_SIZE, 0, 0},
	[DYNAMIC] = {".dynamic", put_dynamic, SHT_DYNAMIC, DATA, 8, DYNSTR, sizeof(Elf64_Dyn)},
	[PROBES] = {".probes", put_semaphores, SHT_PROGBITS, DATA, 2, 0, 0},
	[NOTES] = {".note.stapsdt", put_notes, SHT_NOTE, 0, 4, 0, 0},
	[SYMTAB] = {".symtab", put_symbols, SHT_SYMTAB, 0, 8, STRTAB, sizeof(Elf64_Sym)},
	[STRTAB] = {".strtab", put_symbol_names, SHT_STRTAB, 0, 1, 0, 0},
	[SHSTRTAB] = {".shstrtab", put_section_names, SHT_STRTAB, 0, 1, 0, 0},
};

static void put_section_names(struct writer *w)
{
	for (size_t i = 0; i < SECTION_COUNT; i++)
		put_string(w, sections[i].name);
}

/* ---- Headers ---- */

static void put_section_headers(struct writer *w)
{
	size_t name = 0;

	for (size_t i = 0; i < SECTION_COUNT; i++) {
		bool has_symbols = i == DYNSYM || i == SYMTAB;

		PUT(w, Elf64_Shdr, .sh_name = (uint32_t)name, .sh_type = sections[i].type,
		    .sh_flags = sections[i].flags, .sh_addr = sections[i].flags ? w->start[i] : 0,
		    .sh_offset = w->start[i], .sh_size = w->size[i], .sh_link = sections[i].link,
		    .sh_info = has_symbols, /* only the null symbol is local */
		    .sh_addralign = sections[i].alignment, .sh_entsize = sections[i].entry_size);
		name += strlen(sections[i].name) + 1;
	}
}

static void put_segment(struct writer *w, uint32_t type, uint32_t flags, enum section first,
			enum section last)
{
	size_t start = w->start[first], size = w->start[last] + w->size[last] - start;

	PUT(w, Elf64_Phdr, .p_type = type, .p_flags = flags, .p_offset = start, .p_vaddr = start,
	    .p_paddr = start, .p_filesz = size, .p_memsz = size,
	    .p_align = type == PT_LOAD ? w->page : sections[first].alignment);
}

static void put_file_headers(struct writer *w, size_t section_headers)
{
	PUT(w, Elf64_Ehdr,
	    .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
	    .e_type = ET_DYN, .e_machine = w->machine->elf_machine, .e_version = EV_CURRENT,
	    .e_phoff = sizeof(Elf64_Ehdr), .e_shoff = section_headers,
	    .e_ehsize = sizeof(Elf64_Ehdr), .e_phentsize = sizeof(Elf64_Phdr),
	    .e_phnum = SEGMENT_COUNT, .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = SECTION_COUNT,
	    .e_shstrndx = SHSTRTAB);
	put_segment(w, PT_LOAD, PF_R, NO_SECTION, FRAMES);
	put_segment(w, PT_LOAD, PF_R | PF_X, TEXT, TEXT);
	put_segment(w, PT_LOAD, PF_R | PF_W, DYNAMIC, PROBES);
	put_segment(w, PT_DYNAMIC, PF_R | PF_W, DYNAMIC, DYNAMIC);
	put_segment(w, PT_NOTE, PF_R, PROPERTY, PROPERTY);
	put_segment(w, SEGMENT_PROPERTY, PF_R, PROPERTY, PROPERTY);
	put_segment(w, PT_GNU_EH_FRAME, PF_R, FRAME_INDEX, FRAME_INDEX);
	/* Without it, glibc would make every stack executable. */
	put_segment(w, PT_GNU_STACK, PF_R | PF_W, NO_SECTION, NO_SECTION);
}

/* Returns its size. */
static size_t put_file(struct writer *w)
{
	w->at = sizeof(Elf64_Ehdr) + SEGMENT_COUNT * sizeof(Elf64_Phdr);
	for (size_t i = NO_SECTION + 1; i < SECTION_COUNT; i++) {
		align(w, i == TEXT || i == DYNAMIC ? w->page : sections[i].alignment);
		w->start[i] = w->at;
		sections[i].put(w);
		w->size[i] = w->at - w->start[i];
	}
	align(w, 8);

	size_t section_headers = w->at;

	put_section_headers(w);

	size_t size = w->at;

	w->at = 0;
	put_file_headers(w, section_headers);
	return size;
}

int sdt_image_build(const struct sdt_machine *machine, const char *provider,
		    const struct sdt_marker *markers, struct sdt_image *out)
{
	struct writer w = {.machine = machine,
			   .provider = provider,
			   .markers = markers,
			   .page = (size_t)sysconf(_SC_PAGESIZE)};

	for (const struct sdt_marker *marker = markers; marker; marker = marker->next)
		w.marker_count++;

	size_t size = put_file(&w);

	if (size > INT32_MAX)
		return -EFBIG;
	w.bytes = calloc(1, size);
	if (!w.bytes)
		return -ENOMEM;
	put_file(&w);
	*out = (struct sdt_image){w.bytes, size, w.start[TEXT], w.start[PROBES]};
	return 0;
}
