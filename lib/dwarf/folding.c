#include "dwarf/folding.h"

#include "base/ranges.h"
#include "dwarf/internal.h"
#include "dwarf/subprogram.h"
#include "elf/demangle.h"
#include "elf/symbols.h"

#define MOST_STUB_SIZE 16
#define MOST_NAMES 64
#define MOST_SHOWN 5

struct forwarder {
	struct code_range target; /* only its start */
	struct symbol symbol;
};

/* The file's functions that are only a jump, by target. */
struct forwarders {
	struct forwarder *items;
	size_t count;
	size_t capacity;
};

struct names {
	struct code_name items[MOST_NAMES];
	size_t count;
	bool has_more;
};

uint64_t object_only_jump(const struct object *object, struct decoder *decoder, uint64_t start)
{
	size_t size;
	const uint8_t *code = object_bytes(object, start, &size);
	struct instruction next = {.kind = INSTRUCTION_LANDING};

	for (size_t at = 0; next.kind == INSTRUCTION_LANDING; at += next.length)
		if (!code || !decode(decoder, code + at, size - at, start + at, &next))
			return 0;
	return next.kind == INSTRUCTION_JUMP ? next.target : 0;
}

/* ---- Stubs ---- */

/*
 * Two folded functions must still have distinct addresses, so one of them is left as a jump to the
 * other. No DWARF describes that stub.
 */
static bool is_stub_of(struct object *object, const struct symbol *stub, uint64_t target)
{
	struct name_parts name = name_split(stub->name);
	struct symbol kept;

	return name.role < FUNCTION_OUTLINED && object_function_at(object, target, &kept) &&
	       kept.link_address == target && !span_equals(name.stem, name_split(kept.name).stem) &&
	       !subprogram_at(object, stub->link_address) && subprogram_described(object, target);
}

/* NULL if memory ran out. */
static const struct forwarders *forwarders_of(const struct folding *folding)
{
	if (folding->object->forwarders)
		return folding->object->forwarders;

	const struct symbols *symbols = &symbols_richest(folding->object)->symbols;
	struct forwarders *all = calloc(1, sizeof(*all));

	if (!all)
		return NULL;
	vec_each(entry, &symbols->all) {
		uint64_t target = entry->type == STT_FUNC && entry->symbol.size <= MOST_STUB_SIZE
					  ? object_only_jump(folding->object, folding->decoder,
							     entry->symbol.link_address)
					  : 0;

		if (target && !vec_push(all, (struct forwarder){{target, target}, entry->symbol})) {
			forwarders_free(all);
			return NULL;
		}
	}
	ranges_sort(all);
	return folding->object->forwarders = all;
}

/* ---- Aliases ---- */

/* Returns a name without the prefixes that a library gives its internal names. */
static struct span core_of(const char *name)
{
	static const char *const prefixes[] = {"_", "GI_", "libc_", "IO_", "new_"};
	struct span stem = name_split(name).stem;

	for (size_t i = 0; name[0] == '_' && i < ARRAY_SIZE(prefixes);) {
		size_t length = strlen(prefixes[i]);

		if (stem.length > length && starts_with(stem.text, prefixes[i])) {
			stem = (struct span){stem.text + length, stem.length - length};
			i = 0;
		} else {
			i++;
		}
	}
	return stem;
}

static bool is_reserved_form_of(const char *reserved, const char *name)
{
	struct span whole = core_of(reserved), part = core_of(name);

	return reserved[0] == '_' && memmem(whole.text, whole.length, part.text, part.length);
}

/*
 * The symbols do not say whether two names at one address were two functions. They are taken for
 * one if they are spelled as aliases are: malloc and __libc_malloc.
 */
static bool are_aliases(const char *a, const char *b)
{
	if (strcmp(a, b) == 0)
		return true;

	struct span first = name_split(a).stem, second = name_split(b).stem;

	if (stems_are_one_function(first, second))
		return true;
	return !name_is_mangled(a) && !name_is_mangled(b) &&
	       (is_reserved_form_of(a, b) || is_reserved_form_of(b, a));
}

static void add_name(struct names *names, struct code_name name)
{
	if (names->count < MOST_NAMES)
		names->items[names->count++] = name;
	else
		names->has_more = true;
}

/* In C, a weak name beside another is a declared alias, and so is a name in an older version. */
static bool is_declared_alias(const struct code_name *name)
{
	return !name_is_mangled(name->name) && (name->is_weak || name->is_superseded);
}

/* Puts the names at `start` in groups, and gives the plainest name of each. */
static void find_functions(struct object *object, uint64_t start, struct names *out)
{
	struct names all;
	struct code_name next;
	size_t group[MOST_NAMES];

	all.count = 0;
	all.has_more = false;
	for (size_t i = 0; !all.has_more && object_next_name_at(object, start, &i, &next);)
		if (name_split(next.name).role < FUNCTION_OUTLINED && !next.is_ifunc)
			add_name(&all, next);
	for (size_t i = 0; i < all.count; i++) {
		group[i] = is_declared_alias(&all.items[i]) ? 0 : i;
		for (size_t j = 0; j < i; j++) {
			size_t kept = MIN(group[i], group[j]), joined = MAX(group[i], group[j]);

			if (kept != joined && (is_declared_alias(&all.items[j]) ||
					       are_aliases(all.items[i].name, all.items[j].name)))
				for (size_t k = 0; k <= i; k++)
					group[k] = group[k] == joined ? kept : group[k];
		}
	}
	for (size_t i = 0; i < all.count; i++) {
		struct code_name *first = &all.items[group[i]];

		if (name_underscores(all.items[i].name) < name_underscores(first->name))
			*first = all.items[i];
	}
	for (size_t i = 0; i < all.count; i++)
		if (group[i] == i)
			add_name(out, all.items[i]);
	out->has_more = all.has_more;
}

/* ---- The note for the user ---- */

/* Returns a symbol's name as the source spells it, allocated; or NULL if memory ran out. */
static char *spell(const char *symbol)
{
	struct span stem = name_split(symbol).stem;
	struct demangled source;
	int result = demangle(stem, &source);

	if (result == 0)
		return source.text;
	return result == -ENOMEM ? NULL : strndup(stem.text, stem.length);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Several instances of a Rust generic can be spelled alike, and then count as one function. */
static int describe(const struct names *names, char **out)
{
	char *texts[MOST_NAMES];
	size_t spelled = 0, count = 0;

	while (spelled < names->count && (texts[spelled] = spell(names->items[spelled].name)))
		spelled++;
	qsort(texts, spelled, sizeof(*texts), compare_texts);
	for (size_t i = 0; i < spelled; i++) {
		if (count && strcmp(texts[count - 1], texts[i]) == 0)
			free(texts[i]);
		else
			texts[count++] = texts[i];
	}

	bool has_others = count > MOST_SHOWN || names->has_more;
	AUTO_FREE char *list = strdup("");

	for (size_t i = 0; list && i < MIN(count, MOST_SHOWN); i++) {
		AUTO_FREE char *before = list;
		const char *separator = i + 1 == count && !has_others ? " and " : ", ";

		list = format_new("%s%s%s", before, i ? separator : "", texts[i]);
	}
	for (size_t i = 0; i < count; i++)
		free(texts[i]);
	if (!list || spelled < names->count)
		return -ENOMEM;
	if (count < 2)
		return 0;
	*out = format_new("%s%s share one body, so its figures take in the calls of each", list,
			  has_others ? " and others" : "");
	return *out ? 0 : -ENOMEM;
}

static int describe_stub(struct object *object, uint64_t target, char **out)
{
	struct symbol kept;
	AUTO_FREE char *name = object_function_at(object, target, &kept) ? spell(kept.name) : NULL;

	*out = name ? format_new("it was folded into %s, and the calls that the compiler has led "
				 "straight there count only for that",
				 name)
		    : NULL;
	return *out ? 0 : -ENOMEM;
}

int folding_describe(struct folding *folding, uint64_t start, char **out)
{
	struct object *object = folding->object;
	struct names names = {0};
	struct symbol own;

	*out = NULL;
	if (!object_function_at(object, start, &own))
		return 0;

	uint64_t target = object_only_jump(object, folding->decoder, start);

	if (target && is_stub_of(object, &own, target))
		return describe_stub(object, target, out);

	const struct forwarders *forwarders = forwarders_of(folding);

	if (!forwarders)
		return -ENOMEM;
	find_functions(object, start, &names);
	for (size_t i = ranges_up_to(forwarders, start);
	     i-- > 0 && forwarders->items[i].target.start == start;) {
		const struct symbol *stub = &forwarders->items[i].symbol;

		if (is_stub_of(object, stub, start))
			add_name(&names, (struct code_name){.name = stub->name});
	}
	return names.count > 1 ? describe(&names, out) : 0;
}

void forwarders_free(struct forwarders *forwarders)
{
	if (forwarders)
		vec_free(forwarders);
	free(forwarders);
}
