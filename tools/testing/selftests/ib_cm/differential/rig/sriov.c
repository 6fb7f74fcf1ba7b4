// SPDX-License-Identifier: GPL-2.0
/*
 * The host of an mlx4 virtual function passes on only the messages of ids that
 * it has mapped, by the rules of drivers/infiniband/hw/mlx4/cm.c.
 */

#include <linux/jiffies.h>
#include <linux/xarray.h>
#include <rdma/ib_cm.h>

#include "rig.h"

#define GRACE_SECONDS	30
#define FOR_EVER	LONG_MAX

static struct host {
	bool on;
	/* The second at which each id's mapping ends */
	struct xarray ids;
} hosts[SIDES];

static bool is_mapped(struct host *host, u32 id)
{
	return xa_to_value(xa_load(&host->ids, id)) > ktime_get_seconds();
}

/* Like the real one, this host drops a message that it has no memory to map. */
static bool map(struct host *host, u32 id, unsigned long until)
{
	return !xa_is_err(xa_store_bh(&host->ids, id, xa_mk_value(until),
				      GFP_ATOMIC | __GFP_NOWARN));
}

static bool pass(struct host *host, u32 id, bool last)
{
	return is_mapped(host, id) &&
	       (!last || map(host, id, ktime_get_seconds() + GRACE_SECONDS));
}

static bool gives_up(const struct message *msg)
{
	return msg->kind == REJ && msg->reason == IB_CM_REJ_TIMEOUT;
}

bool sriov_sends(unsigned int side, const struct message *msg)
{
	struct host *host = &hosts[side];

	if (!host->on)
		return true;
	if (msg->kind == REQ || msg->kind == REP || msg->kind == MRA || gives_up(msg))
		return is_mapped(host, msg->local_id) || map(host, msg->local_id, FOR_EVER);
	return msg->kind == REJ || pass(host, msg->local_id, msg->kind == DREQ);
}

bool sriov_receives(unsigned int side, const struct message *msg)
{
	struct host *host = &hosts[side];

	return !host->on || msg->kind == REQ ||
	       pass(host, msg->remote_id, msg->kind == DREQ || msg->kind == REJ) ||
	       gives_up(msg);
}

void sriov_forget(unsigned int side)
{
	xa_destroy(&hosts[side].ids);
}

void sriov_reset(void)
{
	unsigned int side;

	for (side = 0; side < SIDES; side++) {
		hosts[side].on = false;
		sriov_forget(side);
	}
}

void sriov_init(struct dentry *const *sides)
{
	unsigned int side;

	for (side = 0; side < SIDES; side++) {
		xa_init_flags(&hosts[side].ids, XA_FLAGS_LOCK_BH);
		debugfs_create_bool("mapped_ids_only", 0600, sides[side], &hosts[side].on);
	}
}
