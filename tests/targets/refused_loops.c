/*
 * usage: refused_loops N...  Calls four functions with each N, and prints how many calls each has
 * had. All but `loop_none` count N down by a branch back to their first instruction. That of
 * `loop_sequenced` lies in a restartable sequence, and that of `loop_inspected` is read as data.
 */
#include "target.h"

#ifdef __x86_64__
#define COUNT_DOWN(name) "sub $1, %rdi\n nop; nop; nop; nop\n" #name "_branch: jnz " #name "\n"
#define READ_BRANCH "movzbl loop_inspected_branch(%rip), %eax\n"
#else
#define COUNT_DOWN(name) "sub x0, x0, 1\n nop\n" #name "_branch: cbnz x0, " #name "\n"
#define READ_BRANCH "ldr w0, loop_inspected_branch\n"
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

int main(int argc, char **argv)
{
	int before = inspect();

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
