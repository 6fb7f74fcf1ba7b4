// SPDX-License-Identifier: GPL-2.0
/* The module starts its parts in order, and stops them in reverse. */

#include <linux/module.h>

#include "conn/deliver.h"
#include "conn/dispatch.h"
#include "conn/liveness.h"
#include "conn/recovery.h"
#include "conn/remote_ids.h"
#include "conn/request.h"
#include "diag/failures.h"
#include "netlink/family.h"
#include "params.h"
#include "peer/peer.h"
#include "port/ah.h"
#include "port/device.h"
#include "port/nexthop.h"
#include "port/packet.h"
#include "port/route.h"

static void get_sender(struct cm_sender *sender)
{
	cm_id_get(cm_sender_id(sender));
}

static void put_sender(struct cm_sender *sender)
{
	cm_id_put(cm_sender_id(sender));
}

/* The failures hold the last owners. */
static void exit_owners(void)
{
	cm_failures_exit();
	cm_owners_exit();
}

/* A part stops before those that its workers may still use. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ cm_owners_init,	exit_owners },
	{ cm_wq_init,		cm_wq_exit },
	{ cm_ahs_init,		cm_ahs_exit },
	{ cm_packets_init,	cm_packets_exit },
	{ cm_peers_init,	cm_peers_exit },
	{ cm_remote_ids_init,	cm_remote_ids_exit },
	{ cm_ids_init,		cm_ids_exit },
	{ cm_routes_init,	cm_routes_exit },
	{ cm_deliver_init,	cm_deliver_exit },
	{ cm_nexthops_init,	cm_nexthops_exit },
	{ cm_intakes_init,	cm_intakes_exit },
	{ cm_netlink_init,	cm_netlink_exit },
	{ cm_devices_init,	cm_devices_exit },
};

static void exit_parts(size_t count)
{
	while (count--)
		parts[count].exit();
}

static int __init cm_init(void)
{
	size_t i;
	int err;

	cm_params_init();
	cm_upcalls = (struct cm_upcalls){
		.received = cm_dispatch,
		.send_copy = cm_request_send_copy,
		.send_done = cm_request_send_done,
		.slot_released = cm_request_slot_released,
		.peer_timer = cm_recovery_timer,
		.peer_work = cm_recovery_work,
		.keepalive_work = cm_liveness_work,
		.device_stopped = cm_ids_detach,
		.get = get_sender,
		.put = put_sender,
	};
	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		err = parts[i].init();
		if (err) {
			exit_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit cm_exit(void)
{
	exit_parts(ARRAY_SIZE(parts));
}

module_init(cm_init);
module_exit(cm_exit);

MODULE_DESCRIPTION("InfiniBand CM");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.2.0");
