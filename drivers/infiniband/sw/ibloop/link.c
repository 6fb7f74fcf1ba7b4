// SPDX-License-Identifier: GPL-2.0
/* Ports, their states and the cables between them. */

#include "device.h"

#define LINK_WIDTH_4X	2
#define LINK_SPEED_SDR	1
#define VL0_ONLY	1
#define RESPONSE_TIME	18	/* 4.096 us << 18, a second */

DEFINE_SPINLOCK(ibloop_fabric_lock);

void ibloop_port_init(struct ibloop_port *port, struct ibloop_node *node,
		      u8 num)
{
	port->node = node;
	port->num = num;
	port->state = IB_PORT_DOWN;
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	port->info = (struct ib_port_info) {
		.gid_prefix = IBLOOP_DEFAULT_PREFIX,
		.link_width_enabled = LINK_WIDTH_4X,
		.link_width_supported = LINK_WIDTH_4X,
		.link_width_active = LINK_WIDTH_4X,
		.linkspeed_portstate =
			FIELD_PREP(PORT_INFO_SPEED_SUPPORTED, LINK_SPEED_SDR),
		.portphysstate_linkdown = IB_PORT_PHYS_STATE_POLLING,
		.linkspeedactive_enabled =
			FIELD_PREP(PORT_INFO_SPEED_ACTIVE, LINK_SPEED_SDR) |
			FIELD_PREP(PORT_INFO_SPEED_ENABLED, LINK_SPEED_SDR),
		.neighbormtu_mastersmsl =
			FIELD_PREP(PORT_INFO_NEIGHBOR_MTU, IBLOOP_MTU),
		.vlcap_inittype = FIELD_PREP(PORT_INFO_VL_CAP, VL0_ONLY),
		.inittypereply_mtucap = IBLOOP_MTU,
		.operationalvl_pei_peo_fpi_fpo =
			FIELD_PREP(PORT_INFO_OPERATIONAL_VLS, VL0_ONLY),
		.guid_cap = 1,
		.resv_resptimevalue = RESPONSE_TIME,
	};
}

enum ib_port_phys_state ibloop_port_phys_state(const struct ibloop_port *port)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	if (port->state != IB_PORT_DOWN)
		return IB_PORT_PHYS_STATE_LINK_UP;
	return port->disabled ? IB_PORT_PHYS_STATE_DISABLED :
				IB_PORT_PHYS_STATE_POLLING;
}

void ibloop_port_set_state(struct ibloop_port *port, enum ib_port_state state)
{
	enum ib_port_state old = port->state;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (state == old)
		return;
	port->state = state;
	if (ibloop_is_switch(port->node))
		return;
	if (state == IB_PORT_ACTIVE)
		ibloop_port_event(port, IB_EVENT_PORT_ACTIVE);
	else if (old == IB_PORT_ACTIVE)
		ibloop_port_event(port, IB_EVENT_PORT_ERR);
}

/* Take the link down, and up again if it can come up. */
void ibloop_link_retrain(struct ibloop_port *port)
{
	bool up = port->plugged && !port->disabled && !port->peer->disabled;
	enum ib_port_state state = up ? IB_PORT_INIT : IB_PORT_DOWN;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (!up && port->state == IB_PORT_DOWN)
		return;
	ibloop_port_set_state(port, state);
	ibloop_port_set_state(port->peer, state);
	ibloop_switch_link_changed();
}

void ibloop_cable_set(struct ibloop_port *port, bool plugged)
{
	unsigned long flags;

	spin_lock_irqsave(&ibloop_fabric_lock, flags);
	if (port->plugged != plugged) {
		port->plugged = plugged;
		port->peer->plugged = plugged;
		ibloop_link_retrain(port);
	}
	spin_unlock_irqrestore(&ibloop_fabric_lock, flags);
}
