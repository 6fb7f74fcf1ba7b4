// SPDX-License-Identifier: GPL-2.0
/*
 * To make a handle with a flow label, ib_core asks a bond for a member. The modes balance-tlb and
 * balance-alb choose from a table, and assume that the caller is their transmit path.
 */

#include <net/bonding.h>
#include <rdma/ib_addr.h>

#include "bond.h"

static bool is_bond_in_mode(const struct net_device *ndev, int mode)
{
	return ndev && netif_is_bond_master(ndev) &&
	       BOND_MODE((struct bonding *)netdev_priv(ndev)) == mode;
}

/* This looks beneath a VLAN too. */
bool cm_bond_is_alb(const struct rdma_ah_attr *attr)
{
	struct net_device *ndev;
	bool is_alb;

	rcu_read_lock();
	ndev = rcu_dereference(attr->grh.sgid_attr->ndev);
	is_alb = ndev && is_bond_in_mode(rdma_vlan_dev_real_dev(ndev) ?: ndev, BOND_MODE_ALB);
	rcu_read_unlock();
	return is_alb;
}

/* Returns true if a handle for @attr needs cm_bond_create_ah(). */
bool cm_bond_balances(const struct rdma_ah_attr *attr)
{
	struct net_device *ndev;
	bool balances;

	if (!attr->grh.flow_label)
		return false;
	rcu_read_lock();
	ndev = rcu_dereference(attr->grh.sgid_attr->ndev);
	balances = is_bond_in_mode(ndev, BOND_MODE_TLB) || is_bond_in_mode(ndev, BOND_MODE_ALB);
	rcu_read_unlock();
	return balances;
}

/*
 * A bond that is down has no table. It counts as running before it has made one, and as up until
 * it has freed it. If it is both, the table stays until the caller's RCU read section ends.
 */
static bool has_table(const struct net_device *bond)
{
	return bond && netif_running(bond) && READ_ONCE(bond->flags) & IFF_UP;
}

/* This does not sleep, and may change @attr. */
struct ib_ah *cm_bond_create_ah(struct ib_pd *pd, struct rdma_ah_attr *attr)
{
	bool may_be_interrupted = !irqs_disabled();
	struct ib_ah *handle;

	/* Softirqs take the table's lock too. */
	if (may_be_interrupted)
		local_bh_disable();
	rcu_read_lock();
	if (!has_table(rcu_dereference(attr->grh.sgid_attr->ndev)))
		attr->grh.flow_label = 0;
	handle = rdma_create_ah(pd, attr, 0);
	rcu_read_unlock();
	if (may_be_interrupted)
		local_bh_enable();
	return handle;
}
