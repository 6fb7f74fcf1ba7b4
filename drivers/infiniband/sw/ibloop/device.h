/* SPDX-License-Identifier: GPL-2.0 */
/* The HCAs, as rdmavt and ib_core see them. */
#ifndef IBLOOP_DEVICE_H
#define IBLOOP_DEVICE_H

#include <rdma/mthca_events.h>
#include <rdma/rdma_vt.h>

#include "compat/rdma.h"
#include "fabric.h"

/* Who reports what the subnet manager changes in a port */
enum ibloop_events {
	IBLOOP_EVENTS_HOOK,
	IBLOOP_EVENTS_NATIVE,
	IBLOOP_EVENTS_NONE,
};

struct ibloop_hca_port {
	struct ibloop_port link;
	struct rvt_ibport rvp;		/* only for QP0, QP1 and multicast */
	struct mthca_events *hook;
};

struct ibloop_hca {
	struct rvt_dev_info rdi;	/* first, for rvt_alloc_device() */
	struct ibloop_node node;
	struct ibloop_hca_port ports[IBLOOP_MAX_HCA_PORTS];
	/* Under ibloop_fabric_lock */
	enum ibloop_events events;
	bool refuse_cm;
};

static inline struct ibloop_hca *ibloop_hca(struct ib_device *ibdev)
{
	return container_of(ibdev, struct ibloop_hca, rdi.ibdev);
}

static inline struct ibloop_hca_port *ibloop_hca_port(struct ib_device *ibdev,
						      u32 num)
{
	return &ibloop_hca(ibdev)->ports[num - 1];
}

/* These two are not for a port of the switch. */
static inline struct ibloop_hca *ibloop_hca_of(struct ibloop_port *port)
{
	return container_of(port->node, struct ibloop_hca, node);
}

static inline struct ibloop_hca_port *ibloop_hca_port_of(struct ibloop_port *port)
{
	return container_of(port, struct ibloop_hca_port, link);
}

/* device.c */
struct ibloop_hca *ibloop_hca_create(struct device *parent, unsigned int index,
				     u8 nr_ports);
void ibloop_hca_destroy(struct ibloop_hca *hca);
void ibloop_hca_plug_in(struct ibloop_hca *hca);

/* mad.c */
void ibloop_port_event(struct ibloop_port *port, enum ib_event_type type);
void ibloop_hca_set_events(struct ibloop_hca *hca, enum ibloop_events events);
int ibloop_process_mad(struct ib_device *ibdev, int flags, ib_port_num_t port_num,
		       const struct ib_wc *in_wc, const struct ib_grh *in_grh,
		       const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index);
int ibloop_modify_port(struct ib_device *ibdev, ib_port_num_t port_num, int mask,
		       struct ib_port_modify *modify);

/* debugfs.c */
void ibloop_debugfs_init(struct ibloop_hca **hcas, unsigned int count);
void ibloop_debugfs_exit(void);

#endif
