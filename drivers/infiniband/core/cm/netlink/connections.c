// SPDX-License-Identifier: GPL-2.0
/*
 * A dump locks each id only to copy it, and holds no lock in between, so it delays no
 * connection however long it or its reader takes.
 */

#include "attrs.h"
#include "compat/netlink.h"
#include "conn/listen.h"
#include "conn/record.h"
#include "diag/failures.h"
#include "diag/names.h"
#include "family.h"

struct snapshot {
	struct cm_endpoints endpoints;
	struct cm_history history;
	const char *waiting_for;
	ib_cm_handler handler;
	enum cm_state state;
	bool passive;
	u8 retries_left;
};

static const char *waiting_for(const struct cm_id *id)
{
	const struct cm_conn *conn = &id->conn;
	u32 state = BIT(conn->state);

	if (cm_conn_awaits_slot(conn))
		return "window";
	if (conn->retry.phase == CM_RETRY_QPN_WAIT)
		return "old_drep";
	if (state & S_REQ_OUT)
		return "rep";
	if (state & S_REP_OUT)
		return "rtu";
	if (state & (S_DREQ_OUT | S_LINGERING))
		return "drep";
	if (state & S_SIDR_OUT)
		return "sidr_rep";
	if (state & S_LAP_OUT)
		return "apr";
	if (id->events || id->in_handler)
		return "handler";
	if (state & (S_REQ_IN | S_REP_IN | S_LAP_IN | S_DREQ_IN | S_SIDR_IN))
		return "consumer";
	return state & S_TIMEWAIT ? "timewait" : NULL;
}

/* Returns false for an id that is on its way out. */
static bool take_snapshot(struct cm_id *id, struct snapshot *shot)
{
	spin_lock_irq(&id->lock);
	cm_endpoints_of_id(&shot->endpoints, id);
	shot->history = id->history;
	shot->waiting_for = waiting_for(id);
	shot->handler = cm_id_handler(id);
	shot->state = id->conn.state;
	shot->passive = id->conn.passive;
	shot->retries_left = id->conn.retry.retries_left;
	spin_unlock_irq(&id->lock);
	return shot->state != CM_DESTROYED;
}

static bool put_listener(struct sk_buff *skb, struct cm_id *id)
{
	unsigned int backlog;
	u64 mask;

	return cm_listener_describe(id, &mask, &backlog) &&
	       ((mask != CM_LISTEN_EXACT && cm_nl_put_u64(skb, IB_CM_NL_A_SERVICE_MASK, mask)) ||
		nla_put_u32(skb, IB_CM_NL_A_BACKLOG, backlog));
}

static bool put_progress(struct sk_buff *skb, const struct snapshot *shot)
{
	return cm_nl_put_role(skb, shot->passive) ||
	       nla_put_u32(skb, IB_CM_NL_A_REPEATS, shot->history.repeats) ||
	       (BIT(shot->state) & S_WAITING &&
		nla_put_u32(skb, IB_CM_NL_A_RETRIES_LEFT, shot->retries_left)) ||
	       (shot->waiting_for &&
		nla_put_string(skb, IB_CM_NL_A_WAITING_FOR, shot->waiting_for));
}

static bool put_id(struct sk_buff *skb, struct cm_id *id,
		   const struct snapshot *shot, struct cm_owner *owner)
{
	cm_owner_set(owner, shot->handler);
	if (nla_put_string(skb, IB_CM_NL_A_STATE, cm_state_names[shot->state]) ||
	    cm_nl_put_endpoints(skb, &shot->endpoints) ||
	    (*owner->name && nla_put_string(skb, IB_CM_NL_A_OWNER, owner->name)))
		return true;
	/* The id has not been used yet. */
	if (!shot->history.length)
		return false;
	return cm_nl_put_us(skb, IB_CM_NL_A_AGE_US,
			    cm_history_age(&shot->history, ktime_get_ns())) ||
	       (shot->state == CM_LISTEN ? put_listener(skb, id) :
					   put_progress(skb, shot));
}

static int reply_with_id(struct cm_id *id, struct genl_info *info)
{
	struct cm_owner owner = {};
	struct snapshot shot;
	struct sk_buff *skb;
	void *header;
	int err;

	if (!take_snapshot(id, &shot))
		return -ENOENT;
	skb = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &cm_nl_family, 0, IB_CM_NL_CMD_GET_CONNECTION);
	err = cm_nl_end(skb, header,
			!header || put_id(skb, id, &shot, &owner) ||
			(shot.state != CM_LISTEN && cm_nl_put_history(skb, &shot.history)));
	if (!err)
		return genlmsg_reply(skb, info);
	nlmsg_free(skb);
	return err;
}

int cm_nl_get_connection(struct sk_buff *request, struct genl_info *info)
{
	struct cm_id *id;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, IB_CM_NL_A_ID))
		return -EINVAL;
	id = cm_id_find(nla_get_u32(info->attrs[IB_CM_NL_A_ID]));
	if (!id)
		return -ENOENT;
	err = reply_with_id(id, info);
	cm_id_put(id);
	return err;
}

struct dump {
	struct cm_id_walk walk;
	struct cm_id *id;		/* that the last part had no room for */
};

static struct dump **dump_of(struct netlink_callback *cb)
{
	return (struct dump **)cb->ctx;
}

int cm_nl_start_connections(struct netlink_callback *cb)
{
	*dump_of(cb) = kzalloc(sizeof(struct dump), GFP_KERNEL);
	return *dump_of(cb) ? 0 : -ENOMEM;
}

int cm_nl_dump_connections(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump *dump = *dump_of(cb);
	struct cm_owner owner = {};
	struct snapshot shot;
	void *header;

	while ((dump->id = dump->id ?: cm_id_walk_next(&dump->walk))) {
		if (take_snapshot(dump->id, &shot)) {
			header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_CONNECTION);
			if (cm_nl_end(skb, header, !header || put_id(skb, dump->id, &shot, &owner)))
				return skb->len ?: -EMSGSIZE;
		}
		cm_id_put(dump->id);
		dump->id = NULL;
		cond_resched();
	}
	return 0;
}

int cm_nl_finish_connections(struct netlink_callback *cb)
{
	struct dump *dump = *dump_of(cb);

	if (dump->id)
		cm_id_put(dump->id);
	cm_id_walk_stop(&dump->walk);
	kfree(dump);
	return 0;
}
