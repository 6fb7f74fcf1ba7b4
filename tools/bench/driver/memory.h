/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MEMORY_H
#define MEMORY_H

/* Make the kernel hand what kfree_rcu() has gathered over to RCU. */
void memory_flush(void);
/* Bytes in slab objects, large kmalloc()s, vmalloc() and per-CPU areas */
long long memory_in_use(void);

#endif
