/*
 * Where the calls of an inlined copy begin and end, in the control flow of its host.
 *
 * DWARF only says which instructions came from the copy. They may be hoisted out of a loop, sunk
 * past other code, or duplicated, so neither the first nor the last of them need run once a call.
 * gcc also marks where each call begins. For other compilers, the rule is that a call site runs at
 * most once in each turn of the caller's loop around it. Where that may fail, the result says so.
 */
#pragma once

#include "analysis/host_graph.h"

enum node_flag {
	NODE_OWN = 1 << 0,	/* it is the copy's, and is no glue */
	NODE_START = 1 << 1,	/* a call begins before it */
	NODE_END = 1 << 2,	/* a call that is open ends before it */
	NODE_IN_CALL = 1 << 3,	/* it runs between the two */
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

/* One copy; or with marks, all copies of a function at one depth of recursion. */
struct copy_flow {
	const struct host_graph *graph;
	uint32_t copy;	   /* the first of them */
	uint32_t *roots;   /* for each copy of the host, the one of these that it is in, or 0 */
	uint16_t *nodes;   /* of enum node_flag */
	uint8_t *edges;	   /* of enum edge_flag */
	uint32_t *queue;   /* has room for every node */
	VEC(uint32_t) own; /* the nodes with NODE_OWN, in order */
	VEC(struct call_start) starts; /* a node's are together, in the order of their calls */
	bool count_is_unsure;
	bool end_is_unsure;
};

/* Whether a copy's calls are worked out along with those of an earlier one. */
bool copy_is_grouped_with(const struct inlined_copy *copy, const struct inlined_copy *first);

/* Finds the starts. False if memory ran out; free it either way. */
MUST_CHECK bool copy_flow_begin(struct copy_flow *flow, const struct host_graph *graph,
				uint32_t copy);
void copy_flow_free(struct copy_flow *flow);

/* copy_ends.c */
void copy_flow_find_ends(struct copy_flow *flow);

/* copy_starts.c: for a copy without marks. False if memory ran out. */
MUST_CHECK bool copy_flow_infer_starts(struct copy_flow *flow);

/* ---- What those files share ---- */

/* The most instructions that are looked at in a row. */
#define RUN_MAX 64

enum direction {
	FORWARDS,
	BACKWARDS
};

typedef bool edge_test(const struct copy_flow *flow, uint32_t edge);

/* Passes a flag from the nodes that have it along every edge that passes the test. */
void copy_flow_spread(struct copy_flow *flow, enum node_flag flag, enum direction direction,
		      edge_test *passes);

struct loop_share {
	uint32_t own; /* how many of its nodes are the copy's */
	bool has_foreign_code;
	bool has_foreign_firm;
};

struct loop_share copy_flow_share(const struct copy_flow *flow, const struct loop *loop);

/* Marks an edge as EDGE_NO_CALL, or the count as unsure if no site can see it being taken. */
void copy_flow_exempt(struct copy_flow *flow, struct call_start *start, uint32_t edge);

/* The one node that follows, if nothing else leads to it; otherwise NO_NODE. */
uint32_t copy_flow_next(const struct copy_flow *flow, uint32_t node);

static inline const struct node *copy_flow_node(const struct copy_flow *flow, uint32_t node)
{
	return &flow->graph->nodes.items[node];
}

static inline bool copy_flow_is_firm(const struct copy_flow *flow, uint32_t node)
{
	return (flow->nodes[node] & NODE_OWN) && node_is_firm(copy_flow_node(flow, node));
}
