/* The types of C, and arithmetic on them. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>
#include <wchar.h>

#include "expect.h"
#include <sys/sdt.h>

/* clang-format off */
enum state { IDLE, BUSY = 200, GONE = -3 };
struct object { unsigned type : 4, encoding : 4; int age : 24; void *ptr; };
struct point { int x, y; };
struct __attribute__((packed)) flags {
	unsigned char low : 3;
	long long wide : 63;
	enum state state : 10;
	bool on : 1;
};
struct note { size_t length; char text[]; };
struct old_note { char mark[1]; char text[1]; };
struct client {
	int argc;
	struct object **argv;
	const char *name;
	char tag[4];
	char after[4];
	enum state state;
	union { uint32_t word; struct { uint16_t low, high; }; };
	struct flags flags;
	short grid[3][4];
	struct point path[2];
	double load;
	float share;
	struct note *note;
	struct old_note *old;
	struct session *session;
	struct nowhere *nowhere;
	struct twin *twin;
	struct client *next;
	const wchar_t *wide;
	char16_t narrow[8];
	__int128 large;
	long double precise;
	void (*done)(void);
};
/* clang-format on */

struct session *session_open(void);

struct point origin = {-7, 9};
static long served = 41;
char motto[20] = "fair prices";

KEEP void serve(struct client *c, int i, struct point at, enum state state, unsigned long n)
{
	const char *probe = "uprobe:serve";

	SIGNED(c->argc);
	SIGNED((*c).argc);
	EXPECT("c.argc", "%d", c->argc);
	EXPECT("str(c->argv[0]->ptr)", "\"%s\"", (char *)c->argv[0]->ptr);
	EXPECT("str(c->argv[c->argc - 1]->ptr)", "\"%s\"", (char *)c->argv[c->argc - 1]->ptr);
	SIGNED(c->argv[i]->type);
	SIGNED(c->argv[i]->encoding);
	SIGNED(c->argv[i]->age);
	SIGNED(c->flags.low);
	SIGNED(c->flags.wide);
	SIGNED(c->flags.state);
	SIGNED(c->flags.on);
	TEXT(c->name);
	SIGNED(c->name[i]);
	IS("c->tag", "\"abcd\"");
	IS("buf(c->tag)", "\"61626364\"");
	EXPECT("str(&c->name[2])", "\"%s\"", &c->name[2]);
	UNSIGNED(c->word);
	UNSIGNED(c->high);
	SIGNED(c->grid[2][i]);
	SIGNED(c->grid[i][3]);
	SIGNED(c->path[i].y);
	TEXT(c->note->text);
	TEXT(c->old->text);
	IS("c->old->mark", "\"!\"");
	IS("c->session->user", "\"ada\"");
	IS("c->wide", "\"größe ☃\"");
	IS("c->narrow", "\"a😀\"");
	IS("str(c->wide, 3)", "\"grö\"");
	ADDRESS(&c->path[1].y);
	ADDRESS(c->nowhere);
	SIGNED(*&c->argc);
	EXPECT("u64(c->large)", "%llu", (unsigned long long)c->large);
	EXPECT("i64(c->large >> 64)", "%lld", (long long)(c->large >> 64));
	EXPECT("*c", "%lu", *(unsigned long *)c);
	EXPECT("i32(*(c + 0))", "%d", c->argc);

	SIGNED(at.y);
	SIGNED(origin.x);
	EXPECT("at", "{\"x\": %d, \"y\": %d}", at.x, at.y);
	IS("c->path", "[{\"x\": 1, \"y\": 2}, {\"x\": 3, \"y\": 4}]");
	IS("c->grid[1]", "[5, 6, 7, -8]");
	IS("c->flags", "{\"low\": 5, \"wide\": -1234567890123456789, \"state\": -3, \"on\": 1}");
	EXPECT("c->argv[0][0]", "{\"type\": 1, \"encoding\": 2, \"age\": 3, \"ptr\": \"%p\"}",
	       c->argv[0]->ptr);

	SIGNED(state);
	SIGNED(state == BUSY);
	SIGNED(GONE != c->flags.state);
	SIGNED(at.x * at.y - i / 2 + 7 % (i + 2));
	SIGNED(at.y / 4);
	SIGNED(at.y % 4);
	SIGNED(at.y >> 1);
	SIGNED(-at.y << 3 | (i ^ 5) & ~i);
	UNSIGNED(n / 3);
	UNSIGNED(n >> 60);
	SIGNED(at.y / c->high);
	SIGNED(at.x > 0 ? at.y : i);
	SIGNED(!c->next || c->next->argc > 1);
	SIGNED(c->name != 0);
	REAL(c->load * 2 + at.x);
	REAL(-c->share);
	REAL(i ? c->share : 1);
	TEXT(i ? "some" : "none");
	TEXT(i > 5 ? "many" : c->name);
	IS("c->name == \"alpha\" && c->tag ~ \"a*d\"", "1");
	IS("n > 4K && c->load < 1.5ms", "1");

	UNAVAILABLE("c->next->argc", "not readable");
	UNAVAILABLE("at.x / (i - 1)", "division by zero");
	UNAVAILABLE("c->grid[i + 2][0]", "out of range");
	UNAVAILABLE("c[0]", "name a member");
	UNAVAILABLE("c->large", "u64(x >> 64)");
	UNAVAILABLE("c->precise", "long double");
	UNAVAILABLE("&c->flags.low", "bit field");
	UNAVAILABLE("at + 1", "name one of its members");
}

KEEP void sum(int width, short rows[][width])
{
	const char *probe = "uprobe:sum";

	SIGNED(rows[0][width - 1]);
	UNAVAILABLE("rows[1][0]", "variable length");
}

KEEP long count(struct client *c, const char *text)
{
	const char *probe = "uretprobe:count";
	int before = c->argc++;

	served++;
	SIGNED(served);
	SIGNED(origin.y);
	EXPECT("retval - served", "%ld", 100 - served);
	EXPECT("entry(c->argc)", "%d", before);
	EXPECT("entry(c)->argc", "%d", c->argc);
	EXPECT("entry(c->path)[1].x", "%d", c->path[1].x++);
	EXPECT("entry(text)", "\"%s\"", text);
	IS("entry(text) == \"before\"", "1");
	memcpy((char *)text, "after", sizeof("after"));
	EXPECT("str(entry(text))", "\"%s\"", text);
	IS("buf(entry(arg1), retval / 50)", "\"6166\"");

	probe = "test:counted";
	DTRACE_PROBE1(test, counted, before);
	SIGNED(served);
	EXPECT("arg0 * origin.x", "%d", before * origin.x);

	/* The usual macro may name a register, which holds only half of it. */
	probe = "test:large";
	/* clang-format off */
	__asm__ volatile(STAP_PROBE_ASM(test, large, -16@%0) : : "m"(c->large));
	/* clang-format on */
	EXPECT("i64(arg0 >> 64)", "%lld", (long long)(c->large >> 64));
	EXPECT("u64(arg0)", "%llu", (unsigned long long)c->large);
	return 100;
}

int main(void)
{
	struct object command = {1, 2, 3, "GET"}, key = {9, 15, -70000, "user:1"};
	struct object *argv[] = {&command, &key};
	char text[] = "before";
	struct client client = {
		.argc = 2,
		.argv = argv,
		.name = "alpha",
		.tag = "abcd",
		.after = "efg",
		.word = 0x30002,
		.flags = {5, -1234567890123456789, GONE, true},
		.grid = {{1, 2, 3, 4}, {5, 6, 7, -8}, {9, -10, 11, 12}},
		.path = {{1, 2}, {3, 4}},
		.load = 0.75,
		.share = 1.5F,
		.note = malloc(64),
		.old = malloc(64),
		.session = session_open(),
		.nowhere = (struct nowhere *)text,
		.wide = L"größe ☃",
		.narrow = u"a😀",
		.large = (__int128)-5 * ((__int128)1 << 64) + 77,
	};

	memcpy(client.note->text, "flexible", sizeof("flexible"));
	memcpy(client.old, "!old style", sizeof("!old style"));
	serve(&client, 1, (struct point){6, -27}, BUSY, UINT64_MAX - 1);
	sum(4, client.grid);
	return count(&client, text) != 100;
}
