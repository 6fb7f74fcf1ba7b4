// SPDX-License-Identifier: GPL-2.0
/*
 * To make a handle with a flow label, ib_core asks a bond for a member. The bond assumes that
 * the caller is its transmit path, so that it is up and softirqs are off. The modes balance-tlb
 * and balance-alb choose from a table, which they free when they go down.
 */

#include <net/bonding.h>
#include <rdma/ib_addr.h>

#include "bond.h"

/* This looks beneath a VLAN too. */
bool cm_bond_is_alb(const struct rdma_ah_attr *attr)
{
	struct net_device *ndev;
	bool is_alb = false;

	rcu_read_lock();
	ndev = rcu_dereference(attr->grh.sgid_attr->ndev);
	if (ndev) {
		ndev = rdma_vlan_dev_real_dev(ndev) ?: ndev;
		is_alb = netif_is_bond_master(ndev) &&
			 BOND_MODE((struct bonding *)netdev_priv(ndev)) == BOND_MODE_ALB;
	}
	rcu_read_unlock();
	return is_alb;
}

/* A bond counts as running before it has set up its mode, and as up until it has undone that. */
static bool is_open(const struct net_device *bond)
{
	return netif_running(bond) && READ_ONCE(bond->flags) & IFF_UP;
}

/*
 * This drops the flow label where the bond must not be asked. It returns true if the bond will
 * take its table's lock. A worker never lets it, because the bond may free the table at any
 * moment, and a worker makes handles when the stock module would make none.
 */
bool cm_bond_prepare(struct rdma_ah_attr *attr, bool in_worker)
{
	struct net_device *ndev;
	bool has_table = false;

	if (!attr->grh.flow_label)
		return false;
	rcu_read_lock();
	ndev = rcu_dereference(attr->grh.sgid_attr->ndev);
	if (ndev && netif_is_bond_master(ndev)) {
		has_table = bond_is_lb(netdev_priv(ndev));
		if (!is_open(ndev) || (has_table && in_worker))
			attr->grh.flow_label = 0;
	}
	rcu_read_unlock();
	return has_table && attr->grh.flow_label;
}
