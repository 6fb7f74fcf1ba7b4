// SPDX-License-Identifier: GPL-2.0
/*
 * A dump locks each id only to copy it, and holds no lock in between, so it delays no
 * connection however long it or its reader takes.
 */

#include "attrs.h"
#include "compat/netlink.h"
#include "conn/listen.h"
#include "conn/record.h"
#include "diag/names.h"
#include "family.h"

/* A listener's users each have the path of a cgroup. */
#define MESSAGE_SIZE	(SZ_16K - SZ_1K)

struct snapshot {
	struct cm_endpoints endpoints;
	struct cm_history history;
	const char *waiting_for;
	struct cm_owner *owner;
	struct cm_listener_view listener;
	struct cm_split split;
	bool has_split;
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

static void release_snapshot(struct snapshot *shot)
{
	cm_owner_put(shot->owner);
	while (shot->listener.nr_owners)
		cm_owner_put(shot->listener.owners[--shot->listener.nr_owners]);
}

/* Returns false, with nothing to release, for an id that is on its way out or is another's. */
static bool take_snapshot(struct cm_id *id, const struct cm_reader *reader, struct snapshot *shot)
{
	bool visible;

	spin_lock_irq(&id->lock);
	cm_endpoints_of_id(&shot->endpoints, id);
	shot->history = id->history;
	shot->waiting_for = waiting_for(id);
	shot->owner = cm_owner_get(id->owner);
	shot->has_split = cm_id_split(id, &shot->split);
	shot->state = id->conn.state;
	shot->passive = id->conn.passive;
	shot->retries_left = id->conn.retry.retries_left;
	spin_unlock_irq(&id->lock);

	cm_nl_hide_ids(reader, &shot->endpoints);
	shot->listener = (struct cm_listener_view){ .net = reader->sees_all ? 0 : reader->net };
	if (shot->state == CM_LISTEN && cm_listener_describe(id, &shot->listener)) {
		/* The user that has made it may have left it to others. */
		cm_owner_put(shot->owner);
		shot->owner = cm_owner_get(shot->listener.owners[0]);
	}
	visible = shot->state != CM_DESTROYED && cm_nl_may_see(reader, shot->owner);
	if (!visible)
		release_snapshot(shot);
	return visible;
}

static bool put_listener(struct sk_buff *skb, const struct cm_reader *reader,
			 const struct cm_listener_view *view)
{
	unsigned int i;

	for (i = 0; i < view->nr_owners; i++) {
		struct nlattr *nest = nla_nest_start(skb, IB_CM_NL_A_USER);

		if (!nest || cm_nl_put_process(skb, view->owners[i], reader->sees_all))
			return true;
		nla_nest_end(skb, nest);
	}
	return (view->mask != CM_LISTEN_EXACT &&
		cm_nl_put_u64(skb, IB_CM_NL_A_SERVICE_MASK, view->mask)) ||
	       nla_put_u32(skb, IB_CM_NL_A_BACKLOG, view->backlog);
}

static bool put_split(struct sk_buff *skb, const struct cm_split *split)
{
	enum cm_part part;

	for (part = 0; part < CM_PARTS; part++) {
		struct nlattr *nest = nla_nest_start(skb, IB_CM_NL_A_PART);

		if (!nest || nla_put_string(skb, IB_CM_NL_A_NAME, cm_part_names[part]) ||
		    cm_nl_put_u64(skb, IB_CM_NL_A_SUM_US, split->us[part]))
			return true;
		nla_nest_end(skb, nest);
	}
	return split->lost && nla_put_string(skb, IB_CM_NL_A_DELAYED_BY, "loss");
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

static bool put_id(struct sk_buff *skb, const struct cm_reader *reader, const struct snapshot *shot)
{
	if (nla_put_string(skb, IB_CM_NL_A_STATE, cm_state_names[shot->state]) ||
	    cm_nl_put_endpoints(skb, &shot->endpoints) ||
	    cm_nl_put_owner(skb, shot->owner, reader->sees_all))
		return true;
	/* The id has not been used yet. */
	if (!shot->history.length)
		return false;
	return cm_nl_put_us(skb, IB_CM_NL_A_AGE_US,
			    cm_history_age(&shot->history, ktime_get_ns())) ||
	       (shot->state == CM_LISTEN ? put_listener(skb, reader, &shot->listener) :
					   put_progress(skb, shot));
}

static bool put_details(struct sk_buff *skb, const struct snapshot *shot)
{
	return (shot->state != CM_LISTEN && cm_nl_put_history(skb, &shot->history)) ||
	       (shot->has_split && put_split(skb, &shot->split));
}

/* Returns a reference to the id that the request names, if it is the caller's to see. */
struct cm_id *cm_nl_find_id(struct sk_buff *request, struct genl_info *info)
{
	struct cm_id *id = cm_id_find(nla_get_u32(info->attrs[IB_CM_NL_A_ID]));
	struct cm_reader reader = cm_nl_reader_of(request);
	struct snapshot shot;

	if (id && take_snapshot(id, &reader, &shot)) {
		release_snapshot(&shot);
		return id;
	}
	if (id)
		cm_id_put(id);
	return NULL;
}

static int reply_with(const struct snapshot *shot, const struct cm_reader *reader,
		      struct genl_info *info)
{
	struct sk_buff *skb = genlmsg_new(MESSAGE_SIZE, GFP_KERNEL);
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &cm_nl_family, 0, IB_CM_NL_CMD_GET_CONNECTION);
	return cm_nl_reply(skb, info, header,
			   !header || put_id(skb, reader, shot) || put_details(skb, shot));
}

int cm_nl_get_connection(struct sk_buff *request, struct genl_info *info)
{
	struct cm_reader reader = cm_nl_reader_of(request);
	struct snapshot shot;
	struct cm_id *id;
	int err = -ENOENT;

	/* Or it would tell whether a guess is right. */
	if (!reader.privileged)
		return -EPERM;
	if (GENL_REQ_ATTR_CHECK(info, IB_CM_NL_A_ID))
		return -EINVAL;
	id = cm_id_find(nla_get_u32(info->attrs[IB_CM_NL_A_ID]));
	if (!id)
		return err;
	if (take_snapshot(id, &reader, &shot)) {
		err = reply_with(&shot, &reader, info);
		release_snapshot(&shot);
	}
	cm_id_put(id);
	return err;
}

struct dump {
	struct cm_reader reader;
	struct cm_id_walk walk;
	struct cm_id *id;		/* that the last part had no room for */
};

static struct dump **dump_of(struct netlink_callback *cb)
{
	return (struct dump **)cb->ctx;
}

int cm_nl_start_connections(struct netlink_callback *cb)
{
	struct cm_reader reader = cm_nl_reader_of(cb->skb);

	if (!cm_nl_admit_dump(&reader))
		return -EBUSY;
	*dump_of(cb) = kzalloc(sizeof(struct dump), GFP_KERNEL_ACCOUNT);
	if (!*dump_of(cb)) {
		cm_nl_release_dump(&reader);
		return -ENOMEM;
	}
	(*dump_of(cb))->reader = reader;
	cb->min_dump_alloc = MESSAGE_SIZE;
	return 0;
}

/* A reader's buffer may be one page, so only a message that needs more makes a larger part. */
static int add_to_part(struct sk_buff *skb, struct netlink_callback *cb, const struct snapshot *shot)
{
	bool is_first = !skb->len;
	void *header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_CONNECTION);

	return cm_nl_end(skb, header, !header || put_id(skb, &(*dump_of(cb))->reader, shot) ||
				      (!is_first && skb->len > NLMSG_GOODSIZE));
}

int cm_nl_dump_connections(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump *dump = *dump_of(cb);
	struct snapshot shot;
	int err;

	while ((dump->id = dump->id ?: cm_id_walk_next(&dump->walk))) {
		if (take_snapshot(dump->id, &dump->reader, &shot)) {
			err = add_to_part(skb, cb, &shot);
			release_snapshot(&shot);
			if (err)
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
	cm_nl_release_dump(&dump->reader);
	kfree(dump);
	return 0;
}
