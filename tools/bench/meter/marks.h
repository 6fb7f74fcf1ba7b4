/* SPDX-License-Identifier: GPL-2.0 */
/* The meter tells the profiler when to count by running nopl MARK(%rax). */
#ifndef MARKS_H
#define MARKS_H

#define MARK_START	0x1bc3be01
#define MARK_END	0x1bc3be02

#define mark(which)	({ asm volatile("nopl %c0(%%rax)" : : "i" (which)); })

#endif
