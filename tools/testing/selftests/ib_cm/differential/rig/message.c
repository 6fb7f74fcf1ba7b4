// SPDX-License-Identifier: GPL-2.0
/*
 * Recognising CM messages, and drawing their luck. The nth copy of a
 * connection's message draws the same number whichever module sends it, and
 * whatever else that module sends. So neither module is the luckier one.
 */

#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <rdma/ib_mad.h>

#include "rig.h"

#define FIRST_ATTRIBUTE	0x10
#define REQ_QPN_WORD	8
#define REJ_REASON_WORD	2

struct connection {
	u32 qpn;
	u16 copies[PURPOSES][SIDES][KINDS];
};

/* By the id in the REQ. Its lock also guards the entries, and what follows. */
static DEFINE_XARRAY_FLAGS(connections, XA_FLAGS_LOCK_IRQ);
/* The CM messages of no connection, and the frames that are not the CM's */
static struct connection strays, others;
static u32 seed;

static u32 word(const u8 *data, unsigned int index)
{
	__be32 value;

	memcpy(&value, data + index * sizeof(value), sizeof(value));
	return be32_to_cpu(value);
}

bool message_parse(struct message *msg, const u8 *header, const u8 *data)
{
	struct ib_mad_hdr mad;
	u16 index;

	memcpy(&mad, header, sizeof(mad));
	if (mad.mgmt_class != IB_MGMT_CLASS_CM)
		return false;
	index = be16_to_cpu(mad.attr_id) - FIRST_ATTRIBUTE;
	msg->kind = min_t(u16, index, OTHER);
	msg->local_id = word(data, 0);
	msg->remote_id = word(data, 1);
	msg->qpn = word(data, REQ_QPN_WORD) >> 8;
	msg->reason = word(data, REJ_REASON_WORD) & U16_MAX;
	msg->fence = (msg->kind == DREQ && !msg->local_id && msg->remote_id == U32_MAX) ||
		     (msg->kind == DREP && !msg->remote_id && msg->local_id == U32_MAX);
	return true;
}

static struct connection *connection_of(const struct message *msg)
{
	struct connection *conn = xa_load(&connections, msg->local_id);

	if (conn)
		return conn;
	if (msg->kind != REQ)
		return xa_load(&connections, msg->remote_id) ?: &strays;

	conn = kzalloc(sizeof(*conn), GFP_ATOMIC | __GFP_NOWARN);
	if (!conn || __xa_insert(&connections, msg->local_id, conn,
				 GFP_ATOMIC | __GFP_NOWARN)) {
		kfree(conn);
		return &strays;
	}
	conn->qpn = msg->qpn;
	return conn;
}

/* @msg is NULL for a frame that is not the CM's. */
struct draw message_draw(const struct message *msg, unsigned int side,
			 enum purpose purpose)
{
	enum kind kind = msg ? msg->kind : OTHER;
	struct connection *conn;
	unsigned long flags;
	struct draw draw;
	u32 copy;

	xa_lock_irqsave(&connections, flags);
	conn = msg ? connection_of(msg) : &others;
	copy = conn->copies[purpose][side][kind]++;
	draw.random = jhash_3words(conn->qpn, copy, purpose << 16 | side << 8 | kind, seed);
	draw.first_copy = !copy && conn->qpn;
	xa_unlock_irqrestore(&connections, flags);
	return draw;
}

void message_reset(u32 new_seed)
{
	struct connection *conn;
	unsigned long id;

	xa_lock_irq(&connections);
	xa_for_each(&connections, id, conn)
		kfree(__xa_erase(&connections, id));
	memset(&strays, 0, sizeof(strays));
	memset(&others, 0, sizeof(others));
	seed = new_seed;
	xa_unlock_irq(&connections);
}
