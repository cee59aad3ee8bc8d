#include "monitor/ring/liveness.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* Each node is in a private page, where the target cannot reach it, just before a header. */
void liveness_begin(struct liveness *liveness)
{
	liveness->head = (struct robust_list_head){
		.list = {&liveness->head.list},
		.futex_offset = (long)page_size() + REGION_ALIVE,
	};
	syscall(SYS_set_robust_list, &liveness->head, sizeof(liveness->head));
}

void liveness_end(struct liveness *liveness)
{
	syscall(SYS_set_robust_list, NULL, sizeof(liveness->head));
}

static struct region_header *header_of(struct robust_list *node)
{
	return (struct region_header *)((uint8_t *)node + page_size());
}

/* The header is mapped once more for this, since the region's view moves as it grows. */
struct robust_list *liveness_add(struct liveness *liveness, int fd, uint64_t file_offset,
				 struct error *err)
{
	struct robust_list *node = mmap(NULL, 2 * page_size(), PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (node == MAP_FAILED ||
	    mmap(header_of(node), page_size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		 (off_t)file_offset) == MAP_FAILED) {
		error_set_system(err, errno, "cannot map the rings");
		if (node != MAP_FAILED)
			munmap(node, 2 * page_size());
		return NULL;
	}
	node->next = liveness->head.list.next;
	store_shared(&liveness->head.list.next, node);
	store_shared(&header_of(node)->alive, (uint32_t)getpid());
	liveness->count++;
	return node;
}

void liveness_remove(struct liveness *liveness, struct robust_list *node)
{
	struct robust_list *before = &liveness->head.list;

	store_shared(&header_of(node)->alive, 0);
	while (before->next != node)
		before = before->next;
	store_shared(&before->next, node->next);
	liveness->count--;
	munmap(node, 2 * page_size());
}
