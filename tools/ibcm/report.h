/* SPDX-License-Identifier: GPL-2.0 */
#ifndef IBCM_REPORT_H
#define IBCM_REPORT_H

#include "ibcm.h"

/* mask.c */
void mask_addresses(struct json_object *report);

/* inventory.c */
json_object *versions(void);
json_object *module_parameters(void);
json_object *devices_and_ports(void);

/* kernel_log.c */
json_object *kernel_log(void);

#endif /* IBCM_REPORT_H */
