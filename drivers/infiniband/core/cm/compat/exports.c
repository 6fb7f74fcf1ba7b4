// SPDX-License-Identifier: GPL-2.0
/* These exports differ between kernels. Each is a call to one of ours that does not. */

#include <linux/export.h>
#include <rdma/ib_cm_ext.h>

#ifdef CM_HAVE_SERVICE_MASK
/* This is the function below, with a mask as for ib_cm_listen_masked(). 0 means all ones. */
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id, __be64 service_mask)
{
	if (!service_mask || service_id == IB_CM_ASSIGN_SERVICE_ID)
		service_mask = cpu_to_be64(U64_MAX);
	return ib_cm_listen_masked(cm_id, service_id, service_mask);
}
#else
/**
 * ib_cm_listen() - Listen for REQs and SIDR_REQs on all ports of a device
 * @cm_id: An idle id, whose handler and context each request's new id inherits.
 * @service_id: The service, or IB_CM_ASSIGN_SERVICE_ID to have one chosen and
 *	left in @cm_id->service_id.
 *
 * Context: Any.
 * Return: 0, -EBUSY if the service is taken, -EINVAL if it is reserved or the
 * id is not idle, or -ENOMEM.
 */
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id)
{
	return ib_cm_listen_masked(cm_id, service_id, cpu_to_be64(U64_MAX));
}
#endif
EXPORT_SYMBOL(ib_cm_listen);

#ifdef CM_HAVE_PREPARE_MRA
/* This is about 69 s. rdma_cm asked for it while the choice was the consumer's. */
#define PREPARED_SERVICE_TIMEOUT	24

/**
 * ib_prepare_cm_mra() - Answer a repeat of the peer's message with an MRA
 * @cm_id: As for ib_send_cm_mra().
 *
 * Context: Any.
 * Return: 0 or -EINVAL.
 */
int ib_prepare_cm_mra(struct ib_cm_id *cm_id)
{
	return ib_send_cm_mra(cm_id, PREPARED_SERVICE_TIMEOUT | IB_CM_MRA_FLAG_DELAY, NULL, 0);
}
EXPORT_SYMBOL(ib_prepare_cm_mra);
#endif
