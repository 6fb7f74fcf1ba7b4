// SPDX-License-Identifier: GPL-2.0
/*
 * SMPs that no subnet manager sends on request, for a real device:
 *
 *	DEVICE PORT get|set ATTRIBUTE [OFFSET=HEXBYTES]...
 *
 * The port's present value of the attribute is edited and handed back to its
 * process_mad. The write fails with EREMOTEIO if the port refuses.
 */
#include "selftest.h"

/* Replaces the data of @smp with that of the reply. */
static int exchange(struct ib_device *device, u32 port, struct ib_smp *smp)
{
	size_t size = sizeof(*smp);
	struct ib_smp reply = {};
	u16 pkey_index = 0;
	int result;

	result = device->ops.process_mad(device, IB_MAD_IGNORE_MKEY, port, NULL, NULL,
					 (struct ib_mad *)smp, (struct ib_mad *)&reply,
					 &size, &pkey_index);
	if (result != (IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY))
		return -EIO;
	memcpy(smp->data, reply.data, sizeof(smp->data));
	return reply.status ? -EREMOTEIO : 0;
}

static int edit(struct ib_smp *smp, char *edits)
{
	char *hex;

	while ((hex = strsep(&edits, " "))) {
		u8 offset;

		if (!*hex)
			continue;
		if (kstrtou8(strsep(&hex, "="), 10, &offset) || !hex || strlen(hex) % 2 ||
		    offset + strlen(hex) / 2 > sizeof(smp->data) ||
		    hex2bin(smp->data + offset, hex, strlen(hex) / 2))
			return -EINVAL;
	}
	return 0;
}

static int read_edit_send(struct ib_device *device, u32 port, u8 method,
			  u16 attribute, char *edits)
{
	struct ib_smp smp = { .attr_id = cpu_to_be16(attribute) };
	struct ib_port_info *info = (struct ib_port_info *)smp.data;
	int err;

	if (!rdma_is_port_valid(device, port) || !device->ops.process_mad)
		return -EINVAL;

	ib_init_query_mad(&smp);
	err = exchange(device, port, &smp);
	if (err)
		return err;
	if (smp.attr_id == IB_SMP_ATTR_PORT_INFO) {
		/* In a SET, a state of zero means "no change". */
		info->linkspeed_portstate &= 0xf0;
		info->portphysstate_linkdown &= 0x0f;
		info->clientrereg_resv_subnetto &= ~REREGISTER_BIT;
	}
	smp.method = method;
	return edit(&smp, edits) ?: exchange(device, port, &smp);
}

int inject(char *command)
{
	char name[IB_DEVICE_NAME_MAX], verb[4];
	struct ib_device *device;
	int length, err;
	u16 attribute;
	u8 method;
	u32 port;

	if (sscanf(command, "%63s %u %3s %hx%n", name, &port, verb, &attribute, &length) != 4)
		return -EINVAL;
	if (!strcmp(verb, "get"))
		method = IB_MGMT_METHOD_GET;
	else if (!strcmp(verb, "set"))
		method = IB_MGMT_METHOD_SET;
	else
		return -EINVAL;

	device = consumer_get_device(name);
	if (!device)
		return -ENODEV;
	err = read_edit_send(device, port, method, attribute, command + length);
	ib_device_put(device);
	return err;
}
