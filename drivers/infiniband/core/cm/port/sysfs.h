/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_SYSFS_H
#define CM_PORT_SYSFS_H

struct cm_port;

void cm_sysfs_init(void);
int cm_sysfs_add(struct cm_port *port);
void cm_sysfs_remove(struct cm_port *port);

#endif /* CM_PORT_SYSFS_H */
