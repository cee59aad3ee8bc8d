/* Which of a file's functions a name stands for, and what their events call them. */
#include "resolve/function_symbols.h"

#include "base/ranges.h"
#include "base/text.h"
#include "elf/demangle.h"
#include "elf/go.h"
#include "lang/parsed.h"

struct candidate {
	struct function_symbol function;
	const char *name;
};

enum purpose {
	FOR_SITES,
	FOR_PARTS,
	FOR_EXISTENCE,
	FOR_LISTING,
};

struct search {
	enum purpose purpose;
	struct object *object;
	struct error *err;
	struct glob name;    /* without the version */
	struct glob version; /* no text: any */
	bool default_only;   /* NAME@@VERSION */
	bool is_exact;
	bool wants_mangled;
	bool wants_parts;
	bool symbols_only;
	struct clues clues;	     /* saves demangling names that cannot match */
	struct bytes spelling;	     /* the last spelling that was tried */
	struct spellings *spellings; /* keeps the names for events; if NULL, the object does */
	VEC(struct candidate) found;
	struct map by_address; /* positions in `found`, which has one for each unless it is a
				  listing */
};

/* Nobody can guess where a demangler puts its spaces. */
static bool equals_but_for_spaces(const char *wanted, struct span offered)
{
	for (size_t i = 0; i < offered.length; i++) {
		wanted += strspn(wanted, " ");
		if (offered.text[i] != ' ' && offered.text[i] != *wanted++)
			return false;
	}
	return wanted[strspn(wanted, " ")] == '\0';
}

/* Tries NAME followed by REST. Returns 1 if it matches, and leaves it in `spelling`. */
static int try_spelling(struct search *search, struct span name, struct span rest)
{
	struct bytes *spelling = &search->spelling;

	spelling->count = 0;
	if (!bytes_append(spelling, name.text, name.length) ||
	    !bytes_append(spelling, rest.text, rest.length))
		return -ENOMEM;

	struct span text = {(const char *)spelling->items, spelling->count};

	if (text.length == 0)
		return 0;
	return search->is_exact ? equals_but_for_spaces(search->name.text, text)
				: glob_matches(&search->name, text.text, text.length);
}

/*
 * A glob is not tried on the parameters, or *string* would match every function that takes a
 * string.
 */
static int try_with_parameters(struct search *search, struct span name, const char *parameters,
			       struct span suffix)
{
	int result = try_spelling(search, name, suffix);

	if (result == 0 && search->is_exact && suffix.length == 0)
		result = try_spelling(search, name, span_of(parameters));
	return result;
}

static int try_demangled(struct search *search, const struct demangled *source, struct span suffix)
{
	AUTO_FREE char *shorter = malloc(source->name.length + 1);
	int result = shorter ? try_with_parameters(search, source->name, source->parameters, suffix)
			     : -ENOMEM;

	for (int keep_brackets = 1; result == 0 && keep_brackets >= 0; keep_brackets--) {
		struct span name = {shorter, demangled_abridge(shorter, source, keep_brackets)};

		result = try_with_parameters(search, name, source->parameters, suffix);
	}
	if (result == 0 && search->is_exact)
		result = try_spelling(search, span_of(source->text), suffix);
	return result;
}

/* A generic function of Go's stands for its instances, bare or as the runtime spells it: f or
 * f[...]. */
static int try_generic(struct search *search, struct span name)
{
	const char *open = memchr(name.text, '[', name.length);
	const char *close = open ? memrchr(name.text, ']', name.length) : NULL;

	if (!close || close < open)
		return 0;

	struct span before = {name.text, (size_t)(open - name.text)};
	struct span after = {close + 1, (size_t)(name.text + name.length - close - 1)};
	AUTO_FREE char *dotted = format_new("[...]%.*s", (int)after.length, after.text);
	int result = dotted ? try_spelling(search, before, after) : -ENOMEM;

	return result ? result : try_spelling(search, before, span_of(dotted));
}

/* A clone matches by its parent's name or by its own. Any other symbol matches only by its own. */
static int try_function(struct search *search, const struct name_parts *name)
{
	struct span stem = name->stem, none = {stem.text, 0};
	struct span suffix = {stem.text + stem.length, name->whole.length - stem.length};
	struct demangled source = {0};
	int result = 0;

	if (search->symbols_only)
		return try_spelling(search, name->whole, none);
	if (name_is_mangled(stem.text) && !search->wants_mangled) {
		if (!clues_are_in(&search->clues, stem.text))
			return 0;
		if (demangle(stem, &source) == -ENOMEM)
			return -ENOMEM;
	}
	if (name->role <= FUNCTION_CLONE)
		result = source.text ? try_demangled(search, &source, none)
				     : try_spelling(search, stem, none);
	if (result == 0 && !source.text && name->role <= FUNCTION_CLONE)
		result = try_generic(search, stem);
	if (result == 0 && (suffix.length || name->role > FUNCTION_CLONE))
		result = source.text ? try_demangled(search, &source, suffix)
				     : try_spelling(search, stem, suffix);
	free(source.text);
	return result;
}

static bool version_matches(const struct search *search, const struct name_parts *name)
{
	return !search->version.text ||
	       (name->version && (name->is_default || !search->default_only) &&
		glob_matches(&search->version, name->version, strlen(name->version)));
}

/* Most names equal their symbol, which already lives as long as the object and needs no copy. */
static const char *keep(struct object *object, struct span name, const char *symbol)
{
	return span_equals(name, span_of(symbol)) ? symbol : object_keep_name(object, name);
}

static const char *name_for_events(struct search *search, const struct name_parts *name)
{
	struct bytes *text = &search->spelling;

	if (search->is_exact) {
		text->count = 0;
		if (!bytes_append(text, search->name.text, strlen(search->name.text)))
			return NULL;
	}
	if (search->version.text && !(bytes_append(text, "@@", search->default_only ? 2 : 1) &&
				      bytes_append(text, name->version, strlen(name->version))))
		return NULL;

	struct span spelling = {(const char *)text->items, text->count};

	if (!search->spellings || span_equals(spelling, span_of(name->whole.text)))
		return keep(search->object, spelling, name->whole.text);

	char *copy = strndup(spelling.text, spelling.length);

	if (copy && !vec_push(search->spellings, copy))
		free(take_pointer(copy));
	return copy;
}

void spellings_free(struct spellings *spellings)
{
	vec_each(spelling, spellings)
		free(*spelling);
	vec_free(spellings);
}

/* A listing gives the name in full, so that in quotes it picks this function alone. */
static const char *name_for_listing(struct search *search, const struct name_parts *name)
{
	struct demangled source;
	int result = demangle(name->stem, &source);

	if (result < 0)
		return result == -ENOMEM ? NULL
					 : keep(search->object, name->whole, name->whole.text);

	AUTO_FREE char *text =
		format_new("%s%.*s", source.text, (int)(name->whole.length - name->stem.length),
			   name->stem.text + name->stem.length);

	free(source.text);
	return text ? object_keep_name(search->object, span_of(text)) : NULL;
}

/* Ranks the names at one address. The name that a program would call ranks lowest. */
static size_t obscurity(const struct candidate *candidate)
{
	const struct function_symbol *function = &candidate->function;
	bool superseded = function->name.version && !function->name.is_default;
	size_t reach = function->symbol.exported ? superseded : 2U + function->is_local;

	return reach << 16 | MIN(name_underscores(candidate->name), 0xffU) << 8 |
	       function->name.role;
}

static bool is_more_public(const struct candidate *a, const struct candidate *b)
{
	int order = COMPARE(obscurity(a), obscurity(b));

	if (order == 0)
		order = COMPARE(strlen(a->name), strlen(b->name));
	return (order ? order : strcmp(a->name, b->name)) < 0;
}

/* Keeps the most public name of an address, with the largest size that any of its names has. */
static void merge(struct candidate *kept, const struct candidate *other)
{
	uint64_t size = MAX(kept->function.symbol.size, other->function.symbol.size);

	if (is_more_public(other, kept))
		*kept = *other;
	kept->function.symbol.size = size;
}

static bool add_candidate(struct search *search, const struct candidate *candidate)
{
	return (search->purpose == FOR_LISTING ||
		map_put_index(&search->by_address, candidate->function.symbol.link_address,
			      search->found.count)) &&
	       vec_push(&search->found, *candidate);
}

static int consider(void *context, const struct function_symbol *function)
{
	struct search *search = context;
	struct name_parts own = function->name, *name = &own;

	if (search->purpose == FOR_PARTS && name->role != FUNCTION_PART)
		return 0;
	if (search->purpose == FOR_PARTS)
		name->role = FUNCTION_CLONE;
	if (name->role == FUNCTION_COLD || (name->role == FUNCTION_PART && !search->wants_parts) ||
	    (name->role == FUNCTION_THUNK && !search->is_exact && search->purpose != FOR_LISTING) ||
	    (function->is_static && search->symbols_only) || !version_matches(search, name))
		return 0;

	size_t position;
	struct candidate *kept =
		map_get_index(&search->by_address, function->symbol.link_address, &position)
			? &search->found.items[position]
			: NULL;

	/* An exported name is in two tables, and need not be demangled for each. */
	if (kept && !search->version.text && span_equals(kept->function.name.whole, name->whole)) {
		merge(kept, &(struct candidate){*function, kept->name});
		return 0;
	}

	int result = try_function(search, name);

	if (result == 0)
		return 0;
	if (result < 0)
		return fail_memory(search->err);
	if (search->purpose == FOR_EXISTENCE)
		return 1;

	struct candidate candidate = {*function, search->purpose == FOR_LISTING
							 ? name_for_listing(search, name)
							 : name_for_events(search, name)};

	if (!candidate.name || (!kept && !add_candidate(search, &candidate)))
		return fail_memory(search->err);
	if (kept)
		merge(kept, &candidate);
	return 0;
}

/*
 * Whether the symbols' index by name finds every match. In C++ a name without "::" or the like
 * matches only functions that are indexed under it. Go's generics are not indexed under their bare
 * names.
 */
static bool is_in_index(const struct search *search)
{
	const char *name = search->name.text;

	return search->is_exact && !strpbrk(name, ":<( ") && !starts_with(name, "operator") &&
	       !object_is_go(search->object);
}

static int walk(struct search *search)
{
	struct object *object = search->object;

	if (search->symbols_only) {
		struct span prefix = {search->name.text, strcspn(search->name.text, "*?")};

		return object_each_function_from(object, prefix, consider, search, search->err);
	}
	if (is_in_index(search))
		return object_each_function(object, search->name.text, consider, search,
					    search->err);
	if (search->purpose == FOR_PARTS)
		return object_each_part(object, consider, search, search->err);
	return object_each_function_like(object, &search->clues, consider, search, search->err);
}

/* Leaves what matches in `found`. */
static int search_run(struct search *search, const struct glob *wanted)
{
	AUTO_FREE char *text = strdup(wanted->text);

	if (!text)
		return fail_memory(search->err);

	struct name_parts parts = name_split(text);

	text[parts.whole.length] = '\0';
	search->name = (struct glob){text, wanted->literal};
	search->version = (struct glob){(char *)parts.version, wanted->literal};
	search->default_only = parts.is_default;
	search->is_exact = !glob_has_wildcards(&search->name);
	search->wants_mangled = name_is_mangled(text) || starts_with(text, "_R*");
	search->wants_parts |= search->purpose == FOR_LISTING || strstr(text, ".part");
	if (!search->wants_mangled)
		search->clues = demangled_clues(parts.whole);

	int result = walk(search);

	vec_free(&search->spelling);
	map_free(&search->by_address);
	return result;
}

static int gather(struct search search, const struct probe_spec *probe,
		  struct function_matches *out)
{
	struct error *err = search.err;
	int result = search_run(&search, &probe->name);

	if (result == 0 && !vec_reserve(out, search.found.count))
		result = fail_memory(err);
	for (size_t i = 0; result == 0 && i < search.found.count; i++) {
		const struct candidate *candidate = &search.found.items[i];
		const struct symbol *symbol = &candidate->function.symbol;

		out->items[out->count++] =
			(struct function_match){symbol->link_address, candidate->name, symbol->size,
						candidate->function.is_ifunc};
	}
	ranges_sort(out);
	vec_free(&search.found);
	return result;
}

int function_symbols_match(const struct probe_spec *probe, struct object *object,
			   struct function_matches *out, struct spellings *spellings,
			   struct error *err)
{
	struct search search = {.object = object,
				.spellings = spellings,
				.err = err,
				.wants_parts = probe->kind == PROBE_EVERY_INSTRUCTION,
				.symbols_only = probe->symbols_only};

	return gather(search, probe, out);
}

int function_symbols_match_parts(const struct probe_spec *probe, struct object *object,
				 struct function_matches *out, struct error *err)
{
	return gather((struct search){.purpose = FOR_PARTS, .object = object, .err = err}, probe,
		      out);
}

int function_name_matches(const struct probe_spec *probe, const char *name, bool is_symbol)
{
	struct search search = {.name = probe->name,
				.is_exact = true,
				.wants_mangled = name_is_mangled(probe->name.text),
				.clues = demangled_clues(span_of(probe->name.text))};
	struct name_parts plain = {.whole = span_of(name), .stem = span_of(name)};
	/* Only mangled names are split: the dots in Go's names are no suffixes. */
	struct name_parts parts = name_is_mangled(name) ? name_split(name) : plain;
	struct demangled source = {.text = (char *)name, .name = parts.whole, .parameters = ""};
	int result = is_symbol ? try_function(&search, &parts)
			       : try_demangled(&search, &source, (struct span){name, 0});

	vec_free(&search.spelling);
	return result;
}

int function_symbols_exist(const struct probe_spec *probe, struct object *object, struct error *err)
{
	struct search search = {.purpose = FOR_EXISTENCE,
				.object = object,
				.err = err,
				.symbols_only = probe->symbols_only};

	return search_run(&search, &probe->name);
}

static int compare_places(const struct candidate *a, const struct candidate *b)
{
	struct span first = a->function.name.whole, second = b->function.name.whole;
	int order = strcmp(a->name, b->name);

	if (order == 0)
		order = COMPARE(a->function.symbol.link_address, b->function.symbol.link_address);
	if (order == 0)
		order = memcmp(first.text, second.text, MIN(first.length, second.length));
	return order ? order : COMPARE(first.length, second.length);
}

static const char *version_of(const struct candidate *candidate)
{
	return candidate->function.name.version ? candidate->function.name.version : "";
}

/* Of the entries that several tables have for one symbol, the one that says most comes first. */
static int compare_for_listing(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	int order = compare_places(a, b);

	if (order == 0)
		order = strcmp(version_of(b), version_of(a));
	return order ? order : COMPARE(obscurity(a), obscurity(b));
}

static bool repeats(const struct candidate *earlier, const struct candidate *candidate)
{
	return compare_places(earlier, candidate) == 0 &&
	       (!candidate->function.name.version ||
		strcmp(version_of(earlier), version_of(candidate)) == 0);
}

static bool list_one(struct object *object, const struct candidate *candidate,
		     struct listed_functions *out)
{
	const struct function_symbol *function = &candidate->function;
	struct sdtrace_function shown = {
		.file = object_path(object),
		.name = candidate->name,
		.symbol = keep(object, function->name.whole, function->symbol.name),
		.version = function->name.version,
		.link_address = function->symbol.link_address,
		.size = function->symbol.size,
		.is_default_version = function->name.is_default,
		.exported = function->symbol.exported,
		.is_ifunc = function->is_ifunc,
	};

	object_file_offset(object, shown.link_address, &shown.file_offset);
	return shown.symbol && vec_push(out, (struct listed_function){shown, object, 0});
}

int function_symbols_list(const struct probe_spec *pattern, struct object *object,
			  struct listed_functions *out, struct error *err)
{
	struct search search = {.purpose = FOR_LISTING, .object = object, .err = err};
	char all[] = "*";
	int result = search_run(&search, pattern ? &pattern->name : &(struct glob){all, false});

	vec_sort(&search.found, compare_for_listing);
	vec_each(candidate, &search.found)
		if (result == 0 &&
		    (candidate == search.found.items || !repeats(candidate - 1, candidate)) &&
		    !list_one(object, candidate, out))
			result = fail_memory(err);
	vec_free(&search.found);
	return result;
}
