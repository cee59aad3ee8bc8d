#include "elf/functions.h"

#include "elf/go.h"
#include "elf/go_table.h"
#include "elf/internal.h"
#include "elf/symbols.h"
#include "elf/versions.h"

#define STUB_SECTIONS_MAX 8

/* Finding the pairs of all names takes as long as this many searches do without them. */
#define SEARCHES_BEFORE_PAIRS 4

struct walk {
	struct object *object;
	const char *name; /* or NULL */
	struct span key;
	bool is_go;
	struct code_range stubs[STUB_SECTIONS_MAX];
	size_t stub_count;
	function_visitor *visit;
	void *context;
	const struct clues *clues; /* or NULL */
	const struct span *prefix; /* or NULL */
	bool only_parts;
	bool leaves_names; /* unsplit */
	struct error *err;
};

/* Some linkers give PLT entries symbols, which must not pass for functions. */
static void find_stubs(struct walk *walk)
{
	vec_each(section, &walk->object->sections) {
		uint64_t start = section->header.sh_addr;

		if ((starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0) &&
		    walk->stub_count < STUB_SECTIONS_MAX)
			walk->stubs[walk->stub_count++] =
				(struct code_range){start, start + section->header.sh_size};
	}
}

static bool has_code(const struct walk *walk, uint64_t link_address)
{
	const struct segment *segment = object_segment_at(walk->object, link_address);

	for (size_t i = 0; i < walk->stub_count; i++)
		if (link_address >= walk->stubs[i].start && link_address < walk->stubs[i].end)
			return false;
	return segment && segment->executable;
}

static bool in_code_section(const struct object *object, uint64_t link_address)
{
	vec_each(section, &object->sections)
		if ((section->header.sh_flags & SHF_EXECINSTR) &&
		    link_address - section->header.sh_addr < section->header.sh_size)
			return true;
	return false;
}

static bool names_function(const struct walk *walk, const struct elf_symbol *entry)
{
	/*
	 * Assembly often leaves a symbol's type out. Such a label may be data, so only its exact
	 * name finds it, never a glob.
	 */
	if (entry->type == STT_NOTYPE)
		return walk->name && entry->binding != STB_LOCAL &&
		       in_code_section(walk->object, entry->symbol.link_address);
	/* Go's linker marks the bounds of the code with empty functions. */
	if (walk->is_go && entry->symbol.size == 0 && starts_with(entry->symbol.name, "runtime."))
		return false;
	return symbol_is_function(entry) && entry->symbol.name[0];
}

/* A quick test that lets through every name with that key. */
static bool may_have_key(const char *name, struct span key)
{
	return (name[0] == key.text[0] && strncmp(name, key.text, key.length) == 0) ||
	       span_equals(name_unqualified(name), key);
}

static int offer(const struct walk *walk, struct object *source, const struct elf_symbol *entry)
{
	const struct symbol *symbol = &entry->symbol;

	if (walk->name && !(may_have_key(symbol->name, walk->key) &&
			    span_equals(name_key(symbol->name), walk->key)))
		return 0;
	if (walk->clues && name_is_mangled(symbol->name) &&
	    !clues_are_in(walk->clues, symbol->name))
		return 0;
	if (!names_function(walk, entry) || !has_code(walk, symbol->link_address))
		return 0;
	if (walk->leaves_names)
		return walk->visit(walk->context, &(struct function_symbol){.symbol = *symbol});

	struct function_symbol function = {*symbol, name_split(symbol->name),
					   entry->binding == STB_LOCAL,
					   entry->type == STT_GNU_IFUNC, entry->is_static};
	struct name_parts *name = &function.name;

	if (symbol->exported && !name->version)
		name->version = versions_find(source, entry->index, &name->is_default);
	/*
	 * In Go, a name such as main.cold is a function of its own, and has no compiler's suffix.
	 */
	if (walk->is_go && name->role != FUNCTION_WHOLE &&
	    object_has_go_convention(walk->object, symbol->link_address)) {
		name->role = FUNCTION_WHOLE;
		name->stem = name->whole;
	}
	return walk->visit(walk->context, &function);
}

/* Each probe on a function looks for its parts, which are few among all the symbols. */
static int walk_parts(const struct walk *walk, struct object *source)
{
	struct symbols *symbols = &source->symbols;
	int result = 0;

	for (size_t i = 0; !symbols->parts_found && i < symbols->all.count; i++) {
		const struct elf_symbol *entry = &symbols->all.items[i];

		if (strchr(entry->symbol.name, '.') &&
		    name_split(entry->symbol.name).role == FUNCTION_PART &&
		    !vec_push(&symbols->parts, entry)) {
			vec_free(&symbols->parts);
			return fail_memory(walk->err);
		}
	}
	symbols->parts_found = true;
	for (size_t i = 0; result == 0 && i < symbols->parts.count; i++)
		result = offer(walk, source, symbols->parts.items[i]);
	return result;
}

/* Without memory for them, each search only stays as slow as the first. */
static bool has_pairs(struct symbols *symbols)
{
	if (symbols->pairs || ++symbols->searches_by_clues <= SEARCHES_BEFORE_PAIRS)
		return symbols->pairs;
	symbols->pairs = calloc(symbols->all.count + 1, sizeof(*symbols->pairs));
	for (size_t i = 0; symbols->pairs && i < symbols->all.count; i++) {
		const char *name = symbols->all.items[i].symbol.name;

		if (name_is_mangled(name))
			letter_pairs_add(&symbols->pairs[i], name);
		else
			symbols->pairs[i] = (struct letter_pairs){{UINT64_MAX, UINT64_MAX}};
	}
	return symbols->pairs;
}

static int walk_by_pairs(const struct walk *walk, struct object *source)
{
	const struct symbols *symbols = &source->symbols;
	struct letter_pairs wanted = {0};
	int result = 0;

	for (size_t i = 0; i < walk->clues->count; i++)
		letter_pairs_add(&wanted, walk->clues->words[i]);
	for (size_t i = 0; result == 0 && i < symbols->all.count; i++)
		if (letter_pairs_have(symbols->pairs[i], wanted) &&
		    !object_is_cancelled(walk->object))
			result = offer(walk, source, &symbols->all.items[i]);
	return result;
}

/* The first bytes of a text, as many as it has. */
static uint32_t head_of(const char *text, size_t most)
{
	uint32_t head = 0;

	for (size_t i = 0; i < MIN(most, sizeof(head)) && text[i]; i++)
		head |= (uint32_t)(uint8_t)text[i] << 8 * i;
	return head;
}

/* Dozens of such searches come in a row, and reading each name would miss the cache each time. */
static int walk_by_prefix(const struct walk *walk, struct object *source)
{
	struct symbols *symbols = &source->symbols;
	struct span prefix = *walk->prefix;
	uint32_t wanted = head_of(prefix.text, prefix.length);
	uint32_t mask = head_of("\xff\xff\xff\xff", prefix.length);
	int result = 0;

	if (!symbols->heads) {
		symbols->heads = calloc(symbols->all.count + 1, sizeof(*symbols->heads));
		if (!symbols->heads)
			return fail_memory(walk->err);
		for (size_t i = 0; i < symbols->all.count; i++)
			symbols->heads[i] = head_of(symbols->all.items[i].symbol.name, SIZE_MAX);
	}
	for (size_t i = 0; result == 0 && i < symbols->all.count; i++)
		if ((symbols->heads[i] & mask) == wanted &&
		    strncmp(symbols->all.items[i].symbol.name, prefix.text, prefix.length) == 0)
			result = offer(walk, source, &symbols->all.items[i]);
	return result;
}

static int walk_symbols(const struct walk *walk, struct object *source)
{
	struct symbols *symbols = &source->symbols;
	int result = 0;

	if (walk->only_parts)
		return walk_parts(walk, source);
	if (walk->prefix)
		return walk_by_prefix(walk, source);
	if (walk->clues && walk->clues->count && has_pairs(symbols))
		return walk_by_pairs(walk, source);
	for (struct symbol_search search = symbols_search(symbols, walk->name); result == 0;) {
		const struct elf_symbol *entry = symbols_next(symbols, &search);

		if (!entry || object_is_cancelled(walk->object))
			break;
		result = offer(walk, source, entry);
	}
	return result;
}

static int walk_object(struct walk walk, struct error *err)
{
	struct object *annex = symbols_annex(walk.object);
	int result = symbols_load(walk.object, err);

	walk.err = err;
	walk.key = name_key(walk.name ? walk.name : "");
	walk.is_go = object_is_go(walk.object);
	find_stubs(&walk);
	if (result == 0)
		result = walk_symbols(&walk, walk.object);
	return result == 0 && annex ? walk_symbols(&walk, annex) : result;
}

int object_each_function(struct object *object, const char *name, function_visitor *visit,
			 void *context, struct error *err)
{
	return walk_object((struct walk){object, name, .visit = visit, .context = context}, err);
}

int object_each_function_place(struct object *object, function_visitor *visit, void *context)
{
	return walk_object(
		(struct walk){object, .visit = visit, .context = context, .leaves_names = true},
		NULL);
}

int object_each_function_like(struct object *object, const struct clues *clues,
			      function_visitor *visit, void *context, struct error *err)
{
	return walk_object(
		(struct walk){object, .visit = visit, .context = context, .clues = clues}, err);
}

int object_each_function_from(struct object *object, struct span prefix, function_visitor *visit,
			      void *context, struct error *err)
{
	return walk_object(
		(struct walk){object, .visit = visit, .context = context, .prefix = &prefix}, err);
}

int object_each_part(struct object *object, function_visitor *visit, void *context,
		     struct error *err)
{
	return walk_object(
		(struct walk){object, .visit = visit, .context = context, .only_parts = true}, err);
}

bool object_is_stripped(struct object *object)
{
	return symbols_load(object, NULL) == 0 && !object->symbols.has_symtab &&
	       !symbols_annex(object) && !go_table(object);
}
