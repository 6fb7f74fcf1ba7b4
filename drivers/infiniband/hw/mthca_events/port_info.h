/* SPDX-License-Identifier: GPL-2.0 */
/*
 * PortInfo (IBA 14.2.5.6), for the hook and for ibloop. The layout is the
 * kernel's struct ib_port_info. It lacks the last four bytes, which neither uses.
 */
#ifndef MTHCA_EVENTS_PORT_INFO_H
#define MTHCA_EVENTS_PORT_INFO_H

#include <linux/bitfield.h>
#include <linux/string.h>
#include <rdma/ib_smi.h>

static_assert(sizeof(struct ib_port_info) <= IB_SMP_DATA_SIZE);

/* Fields that share a byte */
#define PORT_INFO_SPEED_SUPPORTED	0xf0	/* linkspeed_portstate */
#define PORT_INFO_STATE			0x0f
#define PORT_INFO_PHYS_STATE		0xf0	/* portphysstate_linkdown */
#define PORT_INFO_DOWN_DEFAULT		0x0f
#define PORT_INFO_LMC			0x07	/* mkeyprot_resv_lmc */
#define PORT_INFO_SPEED_ACTIVE		0xf0	/* linkspeedactive_enabled */
#define PORT_INFO_SPEED_ENABLED		0x0f
#define PORT_INFO_NEIGHBOR_MTU		0xf0	/* neighbormtu_mastersmsl */
#define PORT_INFO_SM_SL			0x0f
#define PORT_INFO_VL_CAP		0xf0	/* vlcap_inittype */
#define PORT_INFO_OPERATIONAL_VLS	0xf0	/* operationalvl_pei_peo_fpi_fpo */
#define PORT_INFO_REREGISTER		0x80	/* clientrereg_resv_subnetto */
#define PORT_INFO_SUBNET_TIMEOUT	0x1f

/* It returns a copy, since an SMP is packed and struct ib_port_info is not. */
static inline struct ib_port_info port_info_of(const struct ib_smp *smp)
{
	struct ib_port_info info;

	memcpy(&info, smp->data, sizeof(info));
	return info;
}

#endif /* MTHCA_EVENTS_PORT_INFO_H */
