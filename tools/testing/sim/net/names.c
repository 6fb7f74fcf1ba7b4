// SPDX-License-Identifier: GPL-2.0
/* A host's ways to find an id other than by its local id, as in remote.c and suitor.c. */

#include <search.h>
#include <stdlib.h>

#include "net.h"
#include "proto/timing.h"

static int compare(const void *left, const void *right)
{
	const struct name *a = left, *b = right;

	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	if (a->guid != b->guid)
		return a->guid < b->guid ? -1 : 1;
	return a->kind - b->kind;
}

static void free_name(void *name)
{
	free(((struct name *)name)->answer);
	free(name);
}

static void remove_name(struct node *node, struct name *name)
{
	if (name->owner) {
		name->owner->names[name->kind == REMOTE_QPN] = NULL;
		node->nr_live_names--;
	}
	tdelete(name, &node->names, compare);
	free_name(name);
}

struct name *name_find(struct node *node, enum name_kind kind, u64 guid, u64 number)
{
	struct name key = { .kind = kind, .guid = guid, .number = number };
	struct name **found = tfind(&key, &node->names, compare);

	if (found && !(*found)->owner && (*found)->expires < world.now) {
		remove_name(node, *found);
		return NULL;
	}
	return found ? *found : NULL;
}

struct end *name_owner(struct node *node, enum name_kind kind, u64 guid, u64 number)
{
	struct name *name = name_find(node, kind, guid, number);

	return name ? name->owner : NULL;
}

/* Whatever has that name gives way. */
static void add_name(struct end *end, enum name_kind kind, u64 guid, u64 number)
{
	struct name *name = name_find(end->node, kind, guid, number);

	if (name)
		remove_name(end->node, name);
	name = allocate(sizeof(*name));
	*name = (struct name){ .kind = kind, .guid = guid, .number = number, .owner = end };
	tsearch(name, &end->node->names, compare);
	end->names[kind == REMOTE_QPN] = name;
	end->node->nr_live_names++;
}

/* The step has told @end who its peer is. Says why that cannot be. */
enum cm_cause names_claim(struct end *end)
{
	const struct cm_conn *conn = &end->conn;
	bool sidr = conn->state == CM_SIDR_REQ_RCVD;
	enum name_kind kind = sidr ? SIDR_ID : COMM_ID;

	if (name_owner(end->node, kind, conn->remote_guid, conn->remote_id))
		return CM_CAUSE_DUPLICATE;
	if (!sidr && name_owner(end->node, REMOTE_QPN, conn->remote_guid, conn->remote_qpn))
		return CM_CAUSE_STALE;
	/* A suitor's */
	if (end->names[0])
		remove_name(end->node, end->names[0]);
	add_name(end, kind, conn->remote_guid, conn->remote_id);
	if (!sidr)
		add_name(end, REMOTE_QPN, conn->remote_guid, conn->remote_qpn);
	return CM_CAUSE_NONE;
}

static void remember(struct end *end, const struct cm_effects *fx)
{
	struct name *name = end->names[0];

	if (fx->remember_ms > CM_MAX_REMEMBER_MS)
		violation(end, "is to be remembered for %u ms", fx->remember_ms);
	end->names[0] = NULL;
	end->node->nr_live_names--;
	name->owner = NULL;
	name->expires = world.now + fx->remember_ms * MS;
	name->digest = end->conn.request_digest;
	if (cm_answer_to_remember(fx)) {
		name->answer = allocate(sizeof(*name->answer));
		cm_msg_encode(&fx->msg, name->answer);
	}
}

/* After a step that stands */
void names_follow(struct end *end, const struct cm_conn *was, const struct cm_effects *fx)
{
	const struct cm_conn *conn = &end->conn;

	if (conn->state == was->state || cm_conn_knows_peer(conn))
		return;
	if (fx->remember_ms)
		remember(end, fx);
	for (size_t i = 0; i < ARRAY_SIZE(end->names); i++)
		if (end->names[i])
			remove_name(end->node, end->names[i]);
	if (conn->state == CM_LINGERING)
		add_name(end, OWN_QPN, 0, conn->local_qpn);
	else if (cm_conn_seeks_peer(conn))
		add_name(end, SUITOR, end->peer->node->local.ca_guid, conn->service_id);
}

void names_forget_all(struct node *node)
{
	tdestroy(node->names, free_name);
	node->names = NULL;
	node->nr_live_names = 0;
}
