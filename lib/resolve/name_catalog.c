#include "resolve/name_catalog.h"

#include <stdio.h>

#include "dwarf/inline_index.h"
#include "elf/functions.h"
#include "lang/glob.h"

/* ---- Listing ---- */

struct lister {
	struct name_catalog *catalog;
	struct map seen;
	bool is_inlined;
};

static int add_name(struct lister *lister, const struct name_parts *name)
{
	uint64_t key = hash_bytes(0, name->whole.text, name->whole.length);
	struct catalog_entry entry = {.name = *name, .is_inlined = lister->is_inlined};

	if (name->version)
		key = hash_bytes(key, name->version, strlen(name->version));
	if (map_get(&lister->seen, key))
		return 0;
	entry.is_mangled = name->role != FUNCTION_COLD && name_is_mangled(name->stem.text);
	entry.is_qualified = entry.is_mangled && !name_unqualified(name->stem.text).length;
	if (entry.is_qualified)
		letter_pairs_add(&entry.pairs, name->stem.text);
	return map_put(&lister->seen, key, lister) && vec_push(&lister->catalog->entries, entry)
		       ? 0
		       : -ENOMEM;
}

static int add_function(void *context, const struct function_symbol *function)
{
	return add_name(context, &function->name);
}

static int add_inlined(void *context, const struct inlined_function *function)
{
	struct span name = span_of(function->name);

	return add_name(context, &(struct name_parts){name, name, .role = FUNCTION_WHOLE});
}

/* Without memory the list is cut short, and the suggestions are only worse. */
static void list_names(struct name_catalog *catalog, bool with_inlined)
{
	struct lister lister = {.catalog = catalog};
	struct inlined_search all = {span_of(""), span_of(""), add_inlined, &lister};

	if (!catalog->has_symbols)
		object_each_function(catalog->object, NULL, add_function, &lister, NULL);
	catalog->has_symbols = lister.is_inlined = true;
	if (with_inlined && !catalog->has_inlined)
		object_each_inlined(catalog->object, &all);
	catalog->has_inlined |= with_inlined;
	map_free(&lister.seen);
}

void name_catalog_free(struct name_catalog *catalog)
{
	vec_free(&catalog->entries);
	map_free_values(&catalog->spellings);
}

/* ---- Spelling ---- */

enum style {
	STYLE_AS_IT_IS = 1,
	STYLE_DEMANGLED = 2,
	STYLE_BRACKETS = 4,
	STYLE_PARAMETERS = 8,
};

static uint8_t style_of(const char *wanted)
{
	if (name_is_mangled(wanted))
		return STYLE_AS_IT_IS;
	return STYLE_DEMANGLED | (strchr(wanted, '<') ? STYLE_BRACKETS : 0) |
	       (strchr(wanted, '(') ? STYLE_PARAMETERS : 0);
}

bool name_spell_like(char to[NAME_SHOWN], struct span mangled, const char *wanted)
{
	struct demangled source;

	if (demangle(mangled, &source) < 0)
		return false;

	bool fits = source.name.length < NAME_SHOWN;
	size_t length = fits ? demangled_abridge(to, &source, strchr(wanted, '<')) : 0;

	snprintf(to + length, NAME_SHOWN - length, "%s",
		 strchr(wanted, '(') ? source.parameters : "");
	free(source.text);
	return fits;
}

/* ---- Searching ---- */

/*
 * Each letter or digit that one name has and the other lacks takes an edit. Counting those rules
 * out nearly all names, at a fraction of the cost of their distance.
 */
struct letters {
	uint8_t number[UINT8_MAX + 1]; /* of each byte, whatever its case; 0 for no letter */
	uint16_t counts[1 + 10 + 26];  /* in the wanted name, by that number */
	uint64_t set;		       /* a bit for each number that it has */
	size_t total;
	bool is_open; /* it has wildcards or an uncounted rest, which may take any letters */
};

static void count_letters(struct letters *letters, const char *wanted)
{
	*letters = (struct letters){.is_open = strpbrk(wanted, "*?")};
	for (uint8_t i = 0; i < 10; i++)
		letters->number['0' + i] = 1 + i;
	for (uint8_t i = 0; i < 26; i++)
		letters->number['a' + i] = letters->number['A' + i] = 1 + 10 + i;
	/* Even if each character counted twice, as "-" does, these would all be compared. */
	for (size_t i = 0; wanted[i] && i < DISTANCE_MAX_LENGTH / 2; i++)
		letters->counts[letters->number[(uint8_t)wanted[i]]]++;
	letters->is_open |= strlen(wanted) > DISTANCE_MAX_LENGTH / 2;
	letters->counts[0] = 0;
	for (size_t i = 0; i < ARRAY_SIZE(letters->counts); i++) {
		letters->total += letters->counts[i];
		letters->set |= (uint64_t)(letters->counts[i] > 0) << i;
	}
}

/* Whether a name may be near that has so many of the wanted letters. */
static bool is_enough(const struct letters *letters, const struct catalog_entry *entry,
		      size_t common, size_t most_distance)
{
	return common == letters->total ||
	       (letters->total <= common + most_distance &&
		(letters->is_open || entry->letter_count <= common + most_distance));
}

static bool may_be_near(const struct letters *letters, const struct catalog_entry *entry,
			size_t most_distance)
{
	size_t lacking = (size_t)__builtin_popcountll(letters->set & ~entry->letter_set);
	uint16_t left[ARRAY_SIZE(letters->counts)];
	size_t common = 0;

	if (!is_enough(letters, entry, letters->total - lacking, most_distance))
		return false;
	memcpy(left, letters->counts, sizeof(left));
	for (size_t i = 0; i < entry->length; i++) {
		uint8_t number = letters->number[(uint8_t)entry->spelling[i]];
		bool is_wanted = left[number];

		left[number] -= is_wanted;
		common += is_wanted;
	}
	return is_enough(letters, entry, common, most_distance);
}

static void spell(struct name_catalog *catalog, struct catalog_entry *entry,
		  const struct letters *letters, const char *wanted, uint8_t style)
{
	const struct name_parts *name = &entry->name;
	struct span text = name->role >= FUNCTION_PART ? name->whole : name->stem;
	char demangled[NAME_SHOWN];

	if (style != STYLE_AS_IT_IS) {
		const char *kept = name_spell_like(demangled, name->stem, wanted)
					   ? map_intern(&catalog->spellings, demangled)
					   : NULL;

		text = span_of(kept ? kept : "");
	}
	entry->spelling = text.text;
	entry->length = (uint16_t)MIN(text.length, NAME_SHOWN);
	entry->style = style;
	entry->letter_set = entry->letter_count = 0;
	for (size_t i = 0; i < entry->length; i++) {
		uint8_t number = letters->number[(uint8_t)text.text[i]];

		entry->letter_set |= UINT64_C(1) << number;
		if (number && i < DISTANCE_MAX_LENGTH / 2)
			entry->letter_count++;
	}
}

void name_catalog_search(struct name_catalog *catalog, const struct near_search *search)
{
	const char *wanted = search->wanted;
	struct span word = demangled_clue(span_of(wanted));
	uint8_t mangled_style = style_of(wanted);
	bool is_bare = mangled_style != STYLE_AS_IT_IS && !strpbrk(wanted, ":(<");
	struct letter_pairs pairs = {0};
	struct letters letters;
	char clue[NAME_SHOWN];

	snprintf(clue, sizeof(clue), "%.*s", (int)word.length, word.text);
	letter_pairs_add(&pairs, clue);
	list_names(catalog, search->with_inlined);
	count_letters(&letters, wanted);
	vec_each(entry, &catalog->entries) {
		uint8_t style = entry->is_mangled ? mangled_style : STYLE_AS_IT_IS;

		/* A bare name is near a qualified one only by being part of it. */
		if ((entry->is_inlined && !search->with_inlined) ||
		    (is_bare && entry->is_qualified &&
		     !(letter_pairs_have(entry->pairs, pairs) &&
		       strstr(entry->name.stem.text, clue))))
			continue;
		if (entry->style != style)
			spell(catalog, entry, &letters, wanted, style);
		if (may_be_near(&letters, entry, search->most_distance))
			search->visit(search->context, &entry->name);
	}
}
