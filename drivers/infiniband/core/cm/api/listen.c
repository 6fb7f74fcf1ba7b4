// SPDX-License-Identifier: GPL-2.0
/* A consumer listens on one service id or on a masked range, and may share a listener. */

#include <linux/export.h>
#include <rdma/ib_cm_ext.h>

#include "conn/listen.h"

/**
 * ib_cm_listen_masked() - Listen on every service id that has certain bits
 * @cm_id: As for ib_cm_listen().
 * @service_id: What those bits must be. The others are ignored.
 * @mask: Which they are. With all ones this is ib_cm_listen(). With none it takes
 *	any service, and @service_id must be 0.
 *
 * A request goes to the listener on its exact service id, or else to the one
 * whose mask has most bits; of two such, to the larger mask. Its new id has the
 * service id that it asked for.
 *
 * Context: Any.
 * Return: As ib_cm_listen(). -EBUSY means that a listener has the same mask and
 * bits. A service id cannot be assigned under a mask.
 */
int ib_cm_listen_masked(struct ib_cm_id *cm_id, __be64 service_id, __be64 mask)
{
	u64 bits = be64_to_cpu(mask);

	/* Old kernels took 0 for "exact": such a caller must not get it all. */
	if (!mask && service_id)
		return -EINVAL;
	service_id &= mask;
	if (bits != CM_LISTEN_EXACT && service_id == IB_CM_ASSIGN_SERVICE_ID)
		return -EINVAL;
	return cm_listen(to_cm_id(cm_id), service_id, bits);
}
EXPORT_SYMBOL_GPL(ib_cm_listen_masked);

/**
 * ib_cm_insert_listen() - Listen on a service, sharing an existing listener
 * @device: The device to listen on.
 * @cm_handler: The handler that each request's new id inherits.
 * @service_id: As for ib_cm_listen().
 *
 * A listener with the same handler and no context is shared. Each success needs
 * one ib_destroy_cm_id(), and the last of them stops the listening.
 *
 * Context: Process context.
 * Return: The listening id, or an error pointer: -EINVAL if the service is
 * reserved or has a listener that cannot be shared, or -ENOMEM.
 */
struct ib_cm_id *ib_cm_insert_listen(struct ib_device *device,
				     ib_cm_handler cm_handler,
				     __be64 service_id)
{
	struct ib_cm_id *own = ib_create_cm_id(device, cm_handler, NULL);
	struct ib_cm_id *listening;

	if (IS_ERR(own))
		return own;
	listening = cm_listen_shared(own, service_id);
	if (listening != own)
		ib_destroy_cm_id(own);
	return listening;
}
EXPORT_SYMBOL(ib_cm_insert_listen);
