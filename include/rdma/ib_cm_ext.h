/* SPDX-License-Identifier: GPL-2.0 */
/* What this ib_cm offers beyond the kernel's <rdma/ib_cm.h>. */
#ifndef IB_CM_EXT_H
#define IB_CM_EXT_H

#include <rdma/ib_cm.h>

#endif /* IB_CM_EXT_H */
