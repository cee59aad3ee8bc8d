/* The state of the search for the calls of an inlined copy, and the steps that its passes share. */
#pragma once

#include "analysis/cfg.h"

enum node_flag {
	NODE_OWN = 1 << 0,	/* it is the copy's, and is no glue */
	NODE_START = 1 << 1,	/* a call begins before it */
	NODE_END = 1 << 2,	/* a call that is open ends before it */
	NODE_IN_CALL = 1 << 3,	/* it runs between a start and an end */
	NODE_NEW_TURN = 1 << 4, /* the header of a loop of the caller's */
	NODE_IN_OWN_LOOP = 1 << 5,
	NODE_LEADS = 1 << 6,	      /* it is firm or of the first line, or such a node follows */
	NODE_OPENS = 1 << 7,	      /* a call that has not begun yet begins here */
	NODE_CLOSED = 1 << 8,	      /* it can be reached before the call has begun */
	NODE_OPENED = 1 << 9,	      /* a call can have begun once it has run */
	NODE_PAST_FIRM = 1 << 10,     /* it is a firm node of the copy's, or can follow one */
	NODE_NEEDED = 1 << 11,	      /* more of the call can follow */
	NODE_FOREIGN_START = 1 << 12, /* gcc's mark of a later call, which ends this one */
	NODE_STRAY = 1 << 13,	      /* it was moved out of the loop in which the calls are */
	NODE_FOLLOWS = 1 << 14,	      /* it can follow a node that leads */
};

enum edge_flag {
	EDGE_FRESH = 1 << 0,   /* what follows it is another call */
	EDGE_NO_CALL = 1 << 1, /* it leads to a start, and no call begins */
	EDGE_OWN_BACK = 1 << 2,
};

struct call_start {
	uint32_t node;
	uint32_t copy;
	const struct inline_mark *mark; /* or NULL */
	bool is_conditional;		/* it has an EDGE_NO_CALL */
	bool ends_at_once;		/* none of the call's code follows */
};

/*
 * The bounds of one copy's calls. With gcc's marks it covers all copies of a function at one depth
 * of recursion.
 */
struct inline_bounds {
	const struct cfg *graph;
	uint32_t copy;	   /* the first of the copies covered */
	uint32_t *roots;   /* for each copy in the tree, the covered one around it, or 0 */
	uint16_t *nodes;   /* an enum node_flag for each node */
	uint8_t *edges;	   /* an enum edge_flag for each edge */
	uint32_t *queue;   /* has room for every node */
	VEC(uint32_t) own; /* the nodes with NODE_OWN, in order */
	VEC(struct call_start) starts; /* a node's are together, in the order of their calls */
	bool count_is_unsure;
	bool end_is_unsure;
};

/* The most instructions that are looked at in a row. */
#define RUN_MAX 64

enum direction {
	FORWARDS,
	BACKWARDS
};

typedef bool edge_test(const struct inline_bounds *bounds, uint32_t edge);

/* Passes a flag from the nodes that have it along every edge that passes the test. */
void bounds_spread(struct inline_bounds *bounds, enum node_flag flag, enum direction direction,
		   edge_test *passes);

struct loop_share {
	uint32_t own; /* how many of its nodes are the copy's */
	bool has_foreign_code;
	bool has_foreign_firm;
};

/* Counts how much of a loop is the copy's own code. */
struct loop_share bounds_share(const struct inline_bounds *bounds, const struct loop *loop);

/* Marks an edge as EDGE_NO_CALL, or the count as unsure if no site can see it being taken. */
void bounds_exempt(struct inline_bounds *bounds, struct call_start *start, uint32_t edge);

/* Returns the one node that follows `node`, if nothing else leads to it; otherwise NO_NODE. */
uint32_t bounds_next(const struct inline_bounds *bounds, uint32_t node);

static inline const struct node *bounds_node(const struct inline_bounds *bounds, uint32_t node)
{
	return &bounds->graph->nodes.items[node];
}

static inline bool bounds_is_firm(const struct inline_bounds *bounds, uint32_t node)
{
	return (bounds->nodes[node] & NODE_OWN) && node_is_firm(bounds_node(bounds, node));
}
