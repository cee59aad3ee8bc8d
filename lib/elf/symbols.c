#include "elf/symbols.h"

#include "base/ranges.h"
#include "elf/debug_file.h"
#include "elf/dynamic.h"
#include "elf/go_symbols.h"
#include "elf/go_table.h"
#include "elf/internal.h"
#include "elf/mini_debug.h"
#include "elf/names.h"
#include "elf/sections.h"
#include "elf/versions.h"

/* Hashing every name costs about as much as this many plain searches. */
#define LOOKUPS_BEFORE_INDEX 8

static bool has_address(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
	       symbol->st_shndx != SHN_COMMON && type != STT_SECTION && type != STT_FILE;
}

static int add_table(struct object *object, Elf_Data *table, struct cursor strings, bool exported,
		     struct error *err)
{
	size_t count = table->d_size / gelf_fsize(object->elf, ELF_T_SYM, 1, EV_CURRENT);
	struct symbols *symbols = &object->symbols;
	GElf_Sym raw;

	/* The string table is cut back to its last NUL, so that every name in it is terminated. */
	while (cursor_left(&strings) && strings.end[-1])
		strings.end--;
	if (count > INT32_MAX || !vec_reserve(&symbols->all, count))
		return fail_memory(err);

	/*
	 * GNU ld puts the symbols that it has made local after a file without a name. Other linkers
	 * leave them their visibility.
	 */
	bool is_in_source_file = false;

	for (int i = 1; gelf_getsym(table, i, &raw); i++) {
		const char *name = raw.st_name < cursor_left(&strings)
					   ? (const char *)strings.at + raw.st_name
					   : "";

		if (GELF_ST_TYPE(raw.st_info) == STT_FILE)
			is_in_source_file = name[0];
		if (!has_address(&raw))
			continue;

		struct elf_symbol entry = {
			.symbol = {name, raw.st_value, raw.st_size, exported},
			.type = GELF_ST_TYPE(raw.st_info),
			.binding = (uint8_t)GELF_ST_BIND(raw.st_info),
			.is_static = is_in_source_file && GELF_ST_BIND(raw.st_info) == STB_LOCAL &&
				     GELF_ST_VISIBILITY(raw.st_other) == STV_DEFAULT,
			.index = (uint32_t)i,
		};

		/* The lowest bit only says that a function is Thumb code. */
		if (object->facts.machine == EM_ARM && symbol_is_function(&entry))
			entry.symbol.link_address &= ~UINT64_C(1);
		symbols->all.items[symbols->all.count++] = entry;
	}
	return 0;
}

static int add_symtab(struct object *object, size_t index, struct error *err)
{
	const GElf_Shdr *header = &object->sections.items[index].header;
	Elf_Data *table =
		header->sh_flags & SHF_COMPRESSED
			? object_unpack(object, index)
			: object_table(object, header->sh_offset, header->sh_size, ELF_T_SYM);

	if (!table || header->sh_link >= object->sections.count)
		return fail_corrupt(err, object, "its symbol table cannot be read");
	object->symbols.has_symtab = true;
	return add_table(object, table,
			 object_contents(object, &object->sections.items[header->sh_link].header),
			 false, err);
}

int symbols_load(struct object *object, struct error *err)
{
	if (object->symbols.loaded)
		return 0;

	Elf_Data *exported = dynamic_symbols(object);
	int result = 0;

	object->symbols.all.count = 0;
	if (exported)
		result = add_table(object, exported, dynamic_strings(object), true, err);
	vec_each(section, &object->sections) {
		if (result == 0 && section->header.sh_type == SHT_SYMTAB &&
		    section->header.sh_size) {
			result =
				add_symtab(object, (size_t)(section - object->sections.items), err);
			break;
		}
	}
	if (result == 0 && !object->symbols.has_symtab && !object->is_debug_part &&
	    go_table(object) && !symbols_annex(object))
		result = go_symbols_add(object, err);
	object->symbols.loaded = result == 0;
	return result;
}

static bool has_symtab(struct object *object)
{
	return object && symbols_load(object, NULL) == 0 && object->symbols.has_symtab;
}

struct object *symbols_annex(struct object *object)
{
	struct symbols *symbols = &object->symbols;
	struct object *debug_file = object_debug_file(object);

	if (has_symtab(debug_file))
		return debug_file;
	if (!symbols->mini_debug_sought)
		symbols->mini_debug = mini_debug_open(object);
	symbols->mini_debug_sought = true;
	return has_symtab(symbols->mini_debug) ? symbols->mini_debug : NULL;
}

struct object *symbols_richest(struct object *object)
{
	if (symbols_load(object, NULL) < 0 || object->symbols.has_symtab)
		return object;

	struct object *debug_file = object_debug_file(object);

	return has_symtab(debug_file) ? debug_file : object;
}

/* ---- By name ---- */

static size_t bucket_of(const struct symbols *symbols, const char *name)
{
	struct span key = name_key(name);

	return (size_t)(hash_bytes(0, key.text, key.length) % symbols->all.count);
}

/* Without memory for the index, searches stay linear. */
static void index_names(struct symbols *symbols)
{
	size_t count = symbols->all.count;

	symbols->buckets = calloc(count, 2 * sizeof(*symbols->buckets));
	if (!symbols->buckets)
		return;
	symbols->chains = symbols->buckets + count;
	for (size_t i = count; i-- > 0;) {
		size_t bucket = bucket_of(symbols, symbols->all.items[i].symbol.name);

		symbols->chains[i] = symbols->buckets[bucket];
		symbols->buckets[bucket] = (uint32_t)i + 1;
	}
}

struct symbol_search symbols_search(struct symbols *symbols, const char *name)
{
	bool by_name = name && symbols->all.count > 0;

	if (by_name && symbols->lookups++ == LOOKUPS_BEFORE_INDEX)
		index_names(symbols);
	if (by_name && symbols->buckets)
		return (struct symbol_search){symbols->buckets[bucket_of(symbols, name)], true};
	return (struct symbol_search){1, false};
}

const struct elf_symbol *symbols_next(const struct symbols *symbols, struct symbol_search *search)
{
	size_t at = search->next;

	if (at == 0 || at > symbols->all.count)
		return NULL;
	search->next = search->indexed ? symbols->chains[at - 1] : at + 1;
	return &symbols->all.items[at - 1];
}

int symbols_find(struct object *object, const char *name, const struct elf_symbol **out)
{
	struct symbols *symbols = &object->symbols;
	int result = symbols_load(object, NULL);

	*out = NULL;
	if (result < 0)
		return result;

	/* The order is that of the tables, so an exported entry is met first. */
	struct symbol_search search = symbols_search(symbols, name);

	for (const struct elf_symbol *entry; (entry = symbols_next(symbols, &search));) {
		if (strcmp(entry->symbol.name, name) != 0)
			continue;
		if (!*out)
			*out = entry;
		else if (entry->symbol.link_address != (*out)->symbol.link_address ||
			 (entry->type == STT_TLS) != ((*out)->type == STT_TLS))
			return -ENOTUNIQ;
	}
	return *out ? 0 : -ENOENT;
}

int object_find_symbol(struct object *object, const char *name, struct symbol *out)
{
	const struct elf_symbol *found;
	int result = symbols_find(object, name, &found);

	if (result < 0)
		return result;
	if (found->type == STT_TLS)
		return -ENOENT;
	*out = found->symbol;
	return 0;
}

/* ---- By address ---- */

/* clang gives the pieces of a function a size, but no type. */
static bool is_untyped_piece(const struct elf_symbol *entry)
{
	return entry->type == STT_NOTYPE && name_split(entry->symbol.name).role == FUNCTION_COLD;
}

static bool sort_functions(struct symbols *symbols)
{
	symbols->functions.count = 0;
	vec_each(entry, &symbols->all) {
		uint64_t start = entry->symbol.link_address;
		struct function function = {{start, start + entry->symbol.size}, entry, 0};

		if (function.range.end <= start ||
		    !(symbol_is_function(entry) || is_untyped_piece(entry)))
			continue;
		if (!vec_push(&symbols->functions, function))
			return false;
	}
	ranges_sort(&symbols->functions);

	uint64_t reach = 0;

	vec_each(function, &symbols->functions)
		function->reach = reach = MAX(reach, function->range.end);
	symbols->functions_sorted = true;
	return true;
}

/*
 * Ranks two functions around one address: the inner one first, then the name that a reader knows.
 */
static bool is_better(const struct elf_symbol *a, const struct elf_symbol *b)
{
	if (a->symbol.size != b->symbol.size)
		return a->symbol.size < b->symbol.size;
	if ((a->binding == STB_LOCAL) != (b->binding == STB_LOCAL))
		return b->binding == STB_LOCAL;

	size_t a_underscores = name_underscores(a->symbol.name);
	size_t b_underscores = name_underscores(b->symbol.name);

	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return (a->binding == STB_WEAK) != (b->binding == STB_WEAK) ? b->binding == STB_WEAK
								    : a < b;
}

/* Functions tend to be asked for in order of address, and their symbols are in no order. */
static ALWAYS_INLINE void prefetch_after(const struct symbols *symbols, size_t position)
{
	const struct function *next = symbols->functions.items + position;

	if (position + 2 * (size_t)PREFETCH_AHEAD > symbols->functions.count)
		return;
	for (size_t i = 0; i < PREFETCH_AHEAD / 2; i++) {
		__builtin_prefetch(next[i].entry->symbol.name);
		__builtin_prefetch(next[PREFETCH_AHEAD + i].entry);
	}
}

const struct symbol *symbols_function_at(struct object *object, uint64_t link_address)
{
	struct symbols *symbols = &object->symbols;
	const struct elf_symbol *best = NULL;

	if (code_range_has(&symbols->last_asked, link_address))
		return symbols->last_found;
	if (symbols_load(object, NULL) < 0 ||
	    (!symbols->functions_sorted && !sort_functions(symbols)))
		return NULL;

	const struct function *all = symbols->functions.items;
	size_t last_asked = symbols->hint;
	size_t before = ranges_up_to_near(&symbols->functions, link_address, &symbols->hint);
	uint64_t next_start =
		before < symbols->functions.count ? all[before].range.start : UINT64_MAX;

	if (before - last_asked <= PREFETCH_AHEAD / 2)
		prefetch_after(symbols, before);
	while (before-- > 0 && all[before].reach > link_address) {
		const struct function *function = &all[before];

		if (best && link_address - function->range.start >= best->symbol.size)
			break;
		if (link_address < function->range.end &&
		    (!best || is_better(function->entry, best)))
			best = function->entry;
	}
	if (!best)
		return NULL;
	symbols->last_asked = (struct code_range){
		link_address, MIN(next_start, best->symbol.link_address + best->symbol.size)};
	return symbols->last_found = &best->symbol;
}

bool object_function_at(struct object *object, uint64_t link_address, struct symbol *out)
{
	const struct symbol *found = symbols_function_at(object, link_address);
	struct object *annex = found ? NULL : symbols_annex(object);

	if (annex)
		found = symbols_function_at(annex, link_address);
	if (found)
		*out = *found;
	return found;
}

/*
 * Returns the function at `*index` among those that start at the address. If there are too few,
 * takes their number off the index and returns NULL.
 */
static const struct elf_symbol *starting_at(struct object *source, uint64_t link_address,
					    size_t *index)
{
	if (!source || !symbols_function_at(source, link_address))
		return NULL;

	struct symbols *symbols = &source->symbols;
	size_t first = link_address ? ranges_up_to_near(&symbols->functions, link_address - 1,
							&symbols->hint)
				    : 0;
	size_t count = ranges_up_to_near(&symbols->functions, link_address, &symbols->hint) - first;

	if (*index < count)
		return symbols->functions.items[first + *index].entry;
	*index -= count;
	return NULL;
}

bool object_next_name_at(struct object *object, uint64_t link_address, size_t *position,
			 struct code_name *out)
{
	size_t index = (*position)++;
	struct object *source = object;
	const struct elf_symbol *entry = starting_at(source, link_address, &index);

	if (!entry) {
		source = symbols_annex(object);
		entry = starting_at(source, link_address, &index);
	}
	if (!entry)
		return false;

	struct name_parts name = name_split(entry->symbol.name);

	if (entry->symbol.exported && !name.version)
		name.version = versions_find(source, entry->index, &name.is_default);
	*out = (struct code_name){entry->symbol.name, entry->binding == STB_WEAK,
				  name.version && !name.is_default, entry->type == STT_GNU_IFUNC};
	return true;
}
