/*
 * usage: refused_loops N...  Calls four functions with each N, and prints how many calls each has
 * had. All but `loop_none` count N down by a branch back to their first instruction. That of
 * `loop_sequenced` lies in a restartable sequence, and that of `loop_inspected` is read as data.
 *
 * With `-` for N it calls `loop_plain` with each number of its input. With `rewritten` it does the
 * same, but first replaces that function's branch by another with the same effect.
 */
#include <sys/mman.h>

#include "target.h"

#ifdef __x86_64__
#define COUNT_DOWN(name) "sub $1, %rdi\n nop; nop; nop; nop\n" #name "_branch: jnz " #name "\n"
#define READ_BRANCH "movzbl loop_inspected_branch(%rip), %eax\n"
#define REWRITE(branch) ((branch)[0] = 0x7f) /* jg */
#else
#define COUNT_DOWN(name) "sub x0, x0, 1\n nop\n" #name "_branch: cbnz x0, " #name "\n"
#define READ_BRANCH "ldr w0, loop_inspected_branch\n"
#define REWRITE(branch) ((branch)[3] = 0x35) /* cbnz w0 */
#endif

#define FUNCTION(name, code)                                                                       \
	__asm__(".text\n.balign 16\n.type " #name ", %function\n" #name ":\n" code #name "_end:\n" \
		"ret\n.size " #name ", . - " #name "\n")

FUNCTION(loop_plain, COUNT_DOWN(loop_plain));
FUNCTION(loop_sequenced, COUNT_DOWN(loop_sequenced));
FUNCTION(loop_inspected, COUNT_DOWN(loop_inspected));
FUNCTION(loop_none, "nop\n");
FUNCTION(inspect, READ_BRANCH);

__asm__(".pushsection __rseq_cs, \"aw\"\n.balign 32\n.long 0, 0\n"
	".quad loop_sequenced_branch, loop_sequenced_end - loop_sequenced_branch, "
	"loop_sequenced_end\n.popsection");

void loop_none(long n), loop_plain(long n), loop_sequenced(long n), loop_inspected(long n);
int inspect(void);

static void rewrite_branch(void)
{
	extern char loop_plain_branch[];
	uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
	char *volatile branch = loop_plain_branch; /* or the tracer would see the write coming */

	CHECK(mprotect(branch - (uintptr_t)branch % page_size, page_size,
		       PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	REWRITE(branch);
	__builtin___clear_cache(branch, branch + 4);
}

static int serve_input(void)
{
	char line[16];

	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		loop_plain(strtol(line, NULL, 10));
		say("done");
	}
	return 0;
}

int main(int argc, char **argv)
{
	int before = inspect();
	bool is_rewritten = argc > 1 && strcmp(argv[1], "rewritten") == 0;

	if (is_rewritten)
		rewrite_branch();
	if (is_rewritten || (argc > 1 && strcmp(argv[1], "-") == 0))
		return serve_input();
	for (int i = 1; i < argc; i++) {
		loop_none(number(argv[i]));
		loop_plain(number(argv[i]));
		loop_sequenced(number(argv[i]));
		loop_inspected(number(argv[i]));
	}
	CHECK(inspect() == before);
	say("%d", argc - 1);
	return 0;
}
